/* Sending and receiving on sockets. Both give -ENOTSOCK, having done nothing, on anything else. */
#ifndef BTU_IO_MESSAGE_H
#define BTU_IO_MESSAGE_H

#include "io/cursor.h"
#include "io/descriptor.h"

/* What read and write do on a socket, from the cursor on. */
long btu_socket_read(struct access *access, struct cursor *cursor);
long btu_socket_write(struct access *access, struct cursor *cursor);

#endif
