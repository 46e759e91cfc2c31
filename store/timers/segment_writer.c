#include "store/timers/segment_writer.h"

static struct segment_writer_output *output_for(struct segment_writer *writer, uint64_t due_ms)
{
    struct segment_writer_output **outputs = writer->outputs.items;
    size_t i;
    BISECT(i, 0, writer->outputs.count, due_ms < bucket_end_ms(outputs[i]->segment->bucket));
    if (i < writer->outputs.count && bucket_holds(outputs[i]->segment->bucket, due_ms))
        return outputs[i];

    struct bucket bucket = bucket_of(writer->narrow_ms, due_ms, writer->now_ms);
    struct segment_writer_output *output = NEW(struct segment_writer_output);
    output->segment = segments_open(writer->segments, bucket, writer->tier);
    run_writer_init(&output->writer, writer->files, segment_file(output->segment),
                    output->segment->size);
    output->writer.header_of = timer_header;
    ARRAY_INSERT(&writer->outputs, i, output);
    return output;
}

enum status segment_writer_add(struct segment_writer *writer, struct run_key key,
                               struct bytes value, struct error *error)
{
    return run_writer_add(&output_for(writer, key.major)->writer, key, value, error);
}

enum status segment_writer_finish(struct segment_writer *writer, struct error *error)
{
    ARRAY_EACH (output, &writer->outputs)
        TRY(run_writer_finish(&(*output)->writer, error));

    ARRAY_EACH (output, &writer->outputs) {
        struct segment *segment = (*output)->segment;
        ARRAY_PUSH(&segment->runs, (*output)->writer.run);
        segment->size = (*output)->writer.file_size;
        segment_rest(segment, writer->now_ms);
    }
    return STATUS_OK;
}

void segment_writer_deinit(struct segment_writer *writer)
{
    ARRAY_EACH (output, &writer->outputs) {
        run_writer_deinit(&(*output)->writer);
        free(*output);
    }
    free(writer->outputs.items);
    *writer = (struct segment_writer){0};
}
