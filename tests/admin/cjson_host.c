/* A program with a cJSON of its own, whose functions end the process. It loads a configuration file and prints the
 * reply to each request. Usage: cjson_host FILE REQUEST... */
#include <pool.h>
#include <stdio.h>
#include <stdlib.h>

#define POISON(name)                                           \
    void cJSON_##name(void)                                    \
    {                                                          \
        puts("libpool called the program's own cJSON_" #name); \
        exit(1);                                               \
    }

/* clang-format off */
POISON(Parse) POISON(ParseWithOpts) POISON(ParseWithLength) POISON(ParseWithLengthOpts) POISON(GetErrorPtr)
POISON(Print) POISON(PrintUnformatted) POISON(Delete) POISON(Duplicate) POISON(InitHooks) POISON(malloc) POISON(free)
POISON(CreateObject) POISON(CreateArray) POISON(CreateString) POISON(CreateNumber) POISON(CreateRaw)
POISON(CreateBool) POISON(CreateNull) POISON(AddItemToObject) POISON(AddItemToObjectCS) POISON(AddItemToArray)
POISON(GetObjectItem) POISON(GetStringValue) POISON(IsObject) POISON(IsString) POISON(IsNumber) POISON(IsNull)
POISON(IsArray) POISON(IsBool) POISON(IsTrue) POISON(IsRaw) POISON(CreateTrue) POISON(CreateFalse)

int main(int argc, char **argv)
/* clang-format on */
{
    pool_config_t *config = pool_config_new();
    if (argc < 2 || pool_config_load(config, argv[1]) != POOL_OK) {
        puts(pool_errmsg());
        return 1;
    }
    pool_config_free(config);
    for (int i = 2; i < argc; i++) {
        char *reply = pool_admin_execute(argv[i]);
        puts(reply);
        free(reply);
    }
    return 0;
}
