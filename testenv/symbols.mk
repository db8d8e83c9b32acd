# The programs that leak for the tests of profiles, and the tests of their names. The Makefile includes this after node.mk.

FUZZED += ./internal/symbols

# Give a guest `-file leaks=$(LEAKS)`, and it finds them in /payload/leaks.
LEAKS := $(abspath $(BIN))/leaks
LEAK_CFLAGS := -O2 -Wall -Werror -fno-optimize-sibling-calls

.PHONY: leaks test-symbols test-leaks test-node-leaks

leaks: go
	@testenv/setup.sh gcc libc6-dev
	go build -ldflags '-s -w' -o $(LEAKS)/leak-go ./testenv/leaks/go
	gcc $(LEAK_CFLAGS) -fno-omit-frame-pointer -static -o $(LEAKS)/leak-c testenv/leaks/c/leak.c
	gcc $(LEAK_CFLAGS) -fno-omit-frame-pointer -fPIE -pie -o $(LEAKS)/leak-c-dynamic testenv/leaks/c/leak.c
	gcc $(LEAK_CFLAGS) -fomit-frame-pointer -static -o $(LEAKS)/leak-c-frameless testenv/leaks/c/leak.c
	cp testenv/leaks/node/leak.js testenv/leaks/python/leak.py $(LEAKS)

test: test-symbols
test-node: test-node-leaks

test-symbols: setup build
	$(call in_guest,-machine 5.10-v2) -run '^TestGuest' ./internal/symbols

test-leaks: setup build leaks ## Profiles of Go, C, Node and Python, and of broken binaries and perf maps
	$(call in_guest,-machine 6.12-v2 -runtimes -memory 1024 -single-thread -limit 15m -file leaks=$(LEAKS)) -v ./testenv/e2e/leaks

test-node-leaks: node-inputs leaks
	$(call in_node,-file leaks=$(LEAKS)) -run TestProfile
