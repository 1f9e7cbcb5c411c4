/*
 * On a real network the probe sends only where it has said that it would, and at a bounded rate.
 * Every call that names a destination asks here first. In the range all is permitted at once.
 */
#pragma once

#include "base/net/address.h"

/* Before the first fork. From then on nothing is permitted until it has been added. */
void guard_start(void);
void guard_set_rate(uint32_t per_second);

/* For this process and its later forks. A port of 0 is any. Gives whether that is new. */
bool guard_add(const struct cidr *range, uint16_t port);
bool guard_add_address(const struct address *address, uint16_t port);

/* Waits for this packet's turn. If it may not be sent, gives false with errno set. */
bool guard_admit(const struct address *address, uint16_t port);

/* Only the wait, for a socket that is connected already. */
void guard_pace(void);
