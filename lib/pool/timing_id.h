/* The durations that a pool keeps a histogram of. */
#ifndef LIBPOOL_TIMING_ID_H
#define LIBPOOL_TIMING_ID_H

typedef enum { TIMING_WAIT, TIMING_HOLD, TIMING_CONNECT, TIMING_COUNT } timing_id_t;

#endif
