/* What diagnose has found, as paragraphs. */
#ifndef POOLCTL_FINDINGS_H
#define POOLCTL_FINDINGS_H

#include "arguments.h"

void show_findings(const exchanges_t *exchanges, const arguments_t *arguments);
exit_status_t judge_findings(const exchanges_t *exchanges);

#endif
