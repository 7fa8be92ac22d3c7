# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""Runs a loaded XDP program on one frame, through libbpf and BPF_PROG_TEST_RUN."""

import ctypes
import os
import struct
from ctypes import c_int, c_size_t, c_uint32, c_void_p
from enum import IntEnum

_libbpf = ctypes.CDLL("libbpf.so.1")


class Action(IntEnum):
    ABORTED = 0
    DROP = 1
    PASS = 2
    TX = 3


class _Options(ctypes.Structure):
    """The start of struct bpf_test_run_opts. libbpf reads no further than `sz`."""

    _fields_ = (
        ("sz", c_size_t),
        ("data_in", ctypes.c_char_p),
        ("data_out", c_void_p),
        ("data_size_in", c_uint32),
        ("data_size_out", c_uint32),
        ("ctx_in", ctypes.c_char_p),
        ("ctx_out", c_void_p),
        ("ctx_size_in", c_uint32),
        ("ctx_size_out", c_uint32),
        ("retval", c_uint32),
        ("repeat", c_int),
    )


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(-result, os.strerror(-result))
    return result


class Program:
    def __init__(self, program_id: int) -> None:
        self.id = program_id
        self._fd = _checked(_libbpf.bpf_prog_get_fd_by_id(program_id))
        self._output = ctypes.create_string_buffer(4096)

    def __enter__(self) -> "Program":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._fd)

    def run(self, frame: bytes, metadata_len: int = 0) -> tuple[Action, bytes]:
        """Metadata takes up the headroom before the frame, as a driver's would."""
        options = _Options(
            sz=ctypes.sizeof(_Options),
            data_in=bytes(metadata_len) + frame,
            data_size_in=metadata_len + len(frame),
            data_out=ctypes.addressof(self._output),
            data_size_out=len(self._output),
        )
        if metadata_len:
            options.ctx_in = context = struct.pack("II16x", metadata_len, options.data_size_in)
            options.ctx_size_in = len(context)
        _checked(_libbpf.bpf_prog_test_run_opts(self._fd, ctypes.byref(options)))
        output = ctypes.string_at(self._output, options.data_size_out)
        return Action(options.retval), output[metadata_len:]
