#ifndef KVD_CLIENT_H
#define KVD_CLIENT_H

#include <stddef.h>

/* Gives each connection a bthread. Once the caller is stopped, it drains them and returns. */
void clients_serve(int listener, size_t max_clients);

#endif
