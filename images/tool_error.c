#include "images/tool_error.h"

#include <string.h>

void tool_error_tidy(struct error *error)
{
    const char *cause = NULL;
    for (const char *at = error->text; (at = strstr(at, " msg=\"")); at++)
        cause = at + strlen(" msg=\"");
    if (!cause)
        return;
    char *out = error->text;
    for (; *cause && *cause != '"'; cause++) {
        cause += cause[0] == '\\' && cause[1];
        *out++ = *cause;
    }
    *out = '\0';
}
