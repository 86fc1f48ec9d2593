/* What the id lists need to know about ids. */
#ifndef BTU_SYNC_ID_H
#define BTU_SYNC_ID_H

#include <stdbool.h>
#include <stdint.h>

/* Whether that value of a bthread_id_t names an id that has not been destroyed. */
bool btu_id_exists(uint64_t value);

#endif
