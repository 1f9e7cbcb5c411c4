/* Linked into builds for coverage. A fork ends with _exit, which would lose its counts. */
void coverage_dump(void) __asm__("__gcov_dump");
_Noreturn void real_exit(int status) __asm__("__real__exit");
_Noreturn void coverage_exit(int status) __asm__("__wrap__exit");

void coverage_exit(int status)
{
    coverage_dump();
    real_exit(status);
}
