#include "canary/judge/observations.h"

#include <sys/mman.h>

void *memory_share(size_t size)
{
    void *memory = mmap(NULL, size + 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return allocated(memory == MAP_FAILED ? NULL : memory);
}

void memory_unshare(void *memory, size_t size)
{
    if (memory)
        munmap(memory, size + 1);
}

void observations_init(struct observations *observations, const struct plan *plan)
{
    observations->means = memory_share(sizeof *observations->means);
    observations->sessions = memory_share(plan->session_count * sizeof *observations->sessions);
    observations->trials = memory_share(plan->trial_count * sizeof *observations->trials);
}

void observations_free(struct observations *observations, const struct plan *plan)
{
    memory_unshare(observations->means, sizeof *observations->means);
    memory_unshare(observations->sessions, plan->session_count * sizeof *observations->sessions);
    memory_unshare(observations->trials, plan->trial_count * sizeof *observations->trials);
}
