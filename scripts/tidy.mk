# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
# Read after the Makefile by scripts/lint: clang-tidy on each C file, with the build's own flags.

TIDY_TARGETS := $(addprefix tidy/,$(wildcard bpf/*.c user/*/*.c tests/*/*.c))

.PHONY: tidy
tidy: $(TIDY_TARGETS)

# BPF has no libc: it reaches packets by casting integers, and its entry points have no callers.
tidy/%.bpf.c:
	clang-tidy --quiet --checks=-performance-no-int-to-ptr $*.bpf.c -- $(BPF_FLAGS) \
		-fno-caret-diagnostics

# -fno-caret-diagnostics silences only the count of warnings in system headers.
tidy/%.c: $(SKELETONS) $(BENCH_SKELETON)
	clang-tidy --quiet $*.c -- $(USER_FLAGS) $(BENCH_FLAGS) -fno-caret-diagnostics
