/* skim.h: recognises the success of a send without decoding its header, which would be over a third
 * of what a send costs duebench. */
#pragma once

#include "proto/remoting/frame.h"

/* If `input` is a frame whose JSON header begins with code 0, as those of DueMQ and RocketMQ do,
 * makes `frame` a response with its opaque and nothing else. Otherwise, decode it. */
bool skim_success(struct bytes input, struct frame *frame);
