/* Where the test plugins are, and the handle on variant.so, whose table a test edits before libpool loads it. */
#ifndef TESTS_DIST_KIT_H
#define TESTS_DIST_KIT_H

#include <pool_driver.h>

#define KIT_DIR BUILD_DIR "/tests/dist/.libs"

typedef struct {
    pool_driver_t table;
    void (*later_slots[8])(void); /* room for those of a later release */
    bool declines;                /* pool_driver_init() returns NULL */
    int initialisations;
} variant_t;

variant_t *variant(void);

#endif
