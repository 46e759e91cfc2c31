"""The installed library, as an application builds against it."""

import os
import re
import shutil
import subprocess

import pytest

from harness.paths import BUILD, ROOT

EXAMPLES = ROOT / "client/examples"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def run(*command, **environment):
    result = subprocess.run(
        command, capture_output=True, text=True, env={**os.environ, **environment}, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def cached(name):
    found = re.search(rf"^{name}:\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)
    assert found
    return found[1]


def sanitizers():
    """A program that links a sanitised library has to be sanitised too."""
    names = cached("DUEMQ_SANITIZE")
    return [f"-fsanitize={names}"] if names else []


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Moved after installing, so that nothing can rely on where it was put."""
    folder = tmp_path_factory.mktemp("package")
    run("cmake", "--install", BUILD / "client", "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture
def libraries(prefix):
    return prefix / cached("CMAKE_INSTALL_LIBDIR")


def pkg_config(libraries, *options):
    folder = str(libraries / "pkgconfig")
    return run("pkg-config", *options, "duemq", PKG_CONFIG_PATH=folder).split()


def test_the_examples_build_by_pkg_config_and_by_cmake_and_work_together(
    prefix, libraries, tmp_path, new_broker
):
    flags = [*STRICT, *sanitizers(), *pkg_config(libraries, "--cflags", "--libs")]
    run("cc", "-std=c99", EXAMPLES / "schedule.c", *flags, "-o", tmp_path / "schedule")
    shutil.copy(EXAMPLES / "receive.c", tmp_path)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\n"
        "project(application C)\n"
        "find_package(duemq 0.1 REQUIRED)\n"
        "add_executable(receive receive.c)\n"
        "target_link_libraries(receive PRIVATE duemq::client)\n"
    )
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_C_FLAGS={' '.join(sanitizers())}"]
    run("cmake", "-S", tmp_path, "-B", tmp_path / "build", "-G", "Ninja", *options)
    run("cmake", "--build", tmp_path / "build")
    address = new_broker().start().address

    run(tmp_path / "schedule", address, "100", "tea is ready", LD_LIBRARY_PATH=str(libraries))

    assert run(tmp_path / "build/receive", address) == "tea is ready\n"
    assert "kitchen" in run(prefix / "bin/duectl", "-n", address, "group")


def test_a_cxx_program_links_the_archive_beside_names_that_the_library_uses_inside(
    libraries, tmp_path
):
    (tmp_path / "main.cpp").write_text(
        "#include <duemq.h>\n"
        "#include <cstdio>\n"
        'extern "C" int buffer_grow() { return 0; }\n'
        'extern "C" int fail() { return 1; }\n'
        "int main() {\n"
        "    due_client_options options = DUE_CLIENT_OPTIONS_INIT;\n"
        "    due_client *client;\n"
        "    due_error error;\n"
        '    due_client_open("no port", &options, &client, &error);\n'
        "    std::puts(error.message);\n"
        "}\n"
    )
    flags = pkg_config(libraries, "--cflags", "--libs", "--static")
    flags[flags.index("-lduemq")] = "-l:libduemq.a"
    flags += [*STRICT, *sanitizers()]

    run("c++", "-std=c++11", tmp_path / "main.cpp", *flags, "-o", tmp_path / "main")

    assert "is not HOST:PORT" in run(tmp_path / "main")


def test_both_libraries_export_the_header_and_nothing_else(prefix, libraries):
    header = (prefix / "include/duemq.h").read_text()
    declared = set(re.findall(r"^DUE_API [^(]*\b(due_\w+)\(", header, re.MULTILINE))
    symbols = ["nm", "--defined-only", "--extern-only", "--format=just-symbols"]

    shared = run(*symbols, "--dynamic", libraries / "libduemq.so.1").split()
    archive = run(*symbols, libraries / "libduemq.a").split()

    assert "due_send" in declared
    assert {name.partition("@@")[0] for name in shared} == {"DUEMQ_0.1", "DUEMQ_0.2"} | declared
    assert sum(name.endswith("@@DUEMQ_0.1") for name in shared) == 29  # as it was released
    assert set(archive) == declared


def test_the_shared_library_needs_only_light_libraries(libraries):
    dynamic = run("readelf", "--dynamic", libraries / "libduemq.so")

    assert "[libduemq.so.1]" in dynamic
    needed = set(re.findall(r"NEEDED.*\[lib(\w+)", dynamic))
    others = {"asan", "ubsan", "tsan", "pthread", "xxhash"}  # LZ4 brings the last on Debian 13
    assert needed - others == {
        "c",
        "crypto",
        "ssl",
        "deflate",
        "lz4",
        "zstd",
    }
