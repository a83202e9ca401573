#include "pool/sharing.h"
pool_status_t sharing_check(pool_t *pool, const settings_t *settings)
{
    (void)pool;
    return settings_number(settings, OPTION_SHARED_LIMIT) ? fail(POOL_CONFIG, "shared_limit is not available yet")
                                                          : POOL_OK;
}
void sharing_apply(pool_t *pool, bool limit_was_set)
{
    (void)pool, (void)limit_was_set;
}
void sharing_close(pool_t *pool)
{
    (void)pool;
}
void sharing_forget(pool_t *pool)
{
    (void)pool;
}
size_t sharing_in_use(pool_t *pool)
{
    (void)pool;
    return 0;
}
