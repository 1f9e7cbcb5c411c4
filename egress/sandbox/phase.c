#include "egress/sandbox/phase.h"

#define STEPS(phase)                                                    \
    [CONTROL_HAS_LISTENER] = (phase), [CONTROL_ADD_LISTENER] = (phase), \
    [CONTROL_PREPARE] = (phase), [CONTROL_APPLY] = (phase), [CONTROL_FINISH] = PHASE_UP

enum phase phase_after(enum phase phase, enum control_kind request)
{
    static const enum phase table[PHASES][CONTROL_KINDS] = {
        [PHASE_STARTING] = {STEPS(PHASE_STARTING), [CONTROL_APPROVER] = PHASE_STARTING,
                            [CONTROL_CLOSE] = PHASE_STOPPING},
        [PHASE_UP] = {[CONTROL_APPROVER] = PHASE_UP,
                      [CONTROL_RELOAD] = PHASE_RELOADING,
                      [CONTROL_BIND] = PHASE_BINDING},
        [PHASE_RELOADING] =
            {STEPS(PHASE_RELOADING), [CONTROL_ABANDON] = PHASE_UP, [CONTROL_CLOSE] = PHASE_CLOSED},
        [PHASE_BINDING] = {STEPS(PHASE_BINDING), [CONTROL_ABANDON] = PHASE_BINDING,
                           [CONTROL_CLOSE] = PHASE_CLOSED},
        [PHASE_CLOSED] = {[CONTROL_RELOAD] = PHASE_BINDING, [CONTROL_BIND] = PHASE_BINDING},
    };
    return table[phase][request];
}

const char *phase_name(enum phase phase)
{
    static const char *const names[PHASES] = {
        [PHASE_ABSENT] = "absent",       [PHASE_STARTING] = "starting", [PHASE_UP] = "up",
        [PHASE_RELOADING] = "reloading", [PHASE_BINDING] = "binding",   [PHASE_CLOSED] = "closed",
        [PHASE_STOPPING] = "stopping"};
    return names[phase];
}
