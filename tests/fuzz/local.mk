# scripts/fuzz builds these, since they need clang.
EXTRA_DIST += tests/fuzz/framing.c tests/fuzz/fuzz.h tests/fuzz/options.c tests/fuzz/url.c tests/fuzz/seeds
