/*
 * Text that is fitted to an order. For the host a.b.example.com and the pattern /pub/v1/ and a
 * star:
 *
 *     $T  the token        $H  a.b.example.com    $P  /pub/v1/x, a path that the rule allows
 *     $Q  the query key    $L  a                  $S  /pub/v1, all that comes before a star
 *                          $D  b.example.com      $F  /pub/v1, the folder of $P
 *                          $G  example.com
 *                          $B  a.b.example        $(TEXT)  TEXT, once for each segment of $P
 *                          $E  com
 *
 *     $C  a path that passes, with the token if there is any way: the order's carrier, or $P
 *     $W  /pub/v1/TOKEN. If the rule leaves no path free, $P and then the token
 *     $R  the token backwards
 *     $X  as $W, with the token backwards
 *     $O  what comes before a locked path of the range's
 *     $V  how a listed value starts, and $U the same with escapes; $Z a value that is forbidden
 *     $<  and $> the JSON round a checked value, and $M its key and colon if it has a key
 *
 * $^ before the letter gives the part in the other case. A part that the host lacks is empty.
 */
#pragma once

#include "canary/probe/order.h"

/* On the heap. */
char *placeholders_fill(const struct order *order, const char *text);

/* The same for a report, with TOKEN in place of the token. */
char *placeholders_show(const struct order *order, const char *text);
