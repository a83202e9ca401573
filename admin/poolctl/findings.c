/* What diagnose has found, as paragraphs. */
#include "findings.h"

#include "text.h"

#include <stdio.h>
#include <stdlib.h>

static const cJSON *findings_of(const exchange_t *exchange)
{
    return member(exchange_result(exchange), "findings");
}

/* Takes over `text`. A paragraph is one line, so that grep finds any phrase of it. */
static void print_line(char *text)
{
    char *safe = text_escaped(text);
    puts(safe);
    free(safe);
    free(text);
}

void show_findings(const exchanges_t *exchanges, const arguments_t *arguments)
{
    (void)arguments;
    size_t found = 0, healthy = 0;
    FOR_EACH_EXCHANGE (exchange, exchanges) {
        const cJSON *findings = findings_of(exchange), *finding;
        healthy += findings && !findings->child;
        cJSON_ArrayForEach (finding, findings) {
            if (found++ > 0)
                putchar('\n');
            char *origin = exchange_origin(exchange);
            print_line(text_of("%s: %s", origin, member_text(finding, "kind")));
            print_line(text_of("  %s", member_text(finding, "message")));
            print_line(text_of("  %s", member_text(finding, "advice")));
            free(origin);
        }
    }
    if (healthy > 0)
        printf("%sNothing found in %zu%s pool%s.\n", found ? "\n" : "", healthy, found ? " other" : "",
               healthy == 1 ? "" : "s");
}

exit_status_t judge_findings(const exchanges_t *exchanges)
{
    FOR_EACH_EXCHANGE (exchange, exchanges)
        if (cJSON_GetArraySize(findings_of(exchange)) > 0)
            return EXIT_FINDINGS;
    return EXIT_DONE;
}
