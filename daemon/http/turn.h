/* A connection's turn on its loop. Each ends with the connection waiting again, or closed. */
#pragma once

#include "daemon/http/connection.h"

/* Reads, works and sends. False if there was nothing to read: then the connection is as it was. */
bool turn_receive(struct connection *connection);

/* Works, unless an answer is still waiting, and sends. */
void turn_work(struct connection *connection);

/* Sends what waits, and settles what the connection waits for next. */
void turn_finish(struct connection *connection);

/* Stops reading the request, and sends this error as the connection's last answer. */
void turn_refuse(struct connection *connection, enum error_code code, const char *message);
