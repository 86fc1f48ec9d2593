/* The syntax of settings' values. Letter case and surrounding spaces never matter. */
#ifndef BTU_BASE_SETTINGS_PARSE_H
#define BTU_BASE_SETTINGS_PARSE_H

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

enum { MAX_NODES = 64 };

/* '-' in the text also matches '_' in the word. */
bool btu_parse_word(const char *text, const char *word);

bool btu_parse_count(const char *text, uint64_t *count);

/* Bytes, or a count with K, KB, KiB, M, ... G: all powers of 1024. */
bool btu_parse_size(const char *text, uint64_t *bytes);

/* CPU lists such as "0-3,8;4-7". Returns how many, or -1. */
int btu_parse_cpu_lists(const char *text, cpu_set_t lists[MAX_NODES]);

/* The CPUs that the process may use: its main thread's, as taskset(1) shows them. */
void btu_allowed_cpus(cpu_set_t *cpus);

#endif
