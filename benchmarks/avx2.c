/* Hides AVX-512, VNNI and AMX from the process that preloads it. avx2.py builds and loads it.
 *
 * Linux can make the CPUID instruction fault. The handler answers it, with those bits cleared.
 */
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The bits of leaf 7, subleaf 0, that stand for AVX-512 and AMX. Subleaf 1 has only newer sets. */
static const unsigned NEWER_B = 0xdc230000, NEWER_C = 0x00005842, NEWER_D = 0x03c0010c;

static void answer(int number, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const unsigned char *code = (const unsigned char *)registers[REG_RIP];
    if (info->si_code != SI_KERNEL || code[0] != 0x0f || code[1] != 0xa2) {
        signal(number, SIG_DFL); /* A real crash, which now happens again and ends the process. */
        return;
    }
    unsigned leaf = registers[REG_RAX], subleaf = registers[REG_RCX], a, b, c, d;
    syscall(SYS_arch_prctl, ARCH_SET_CPUID, 1);
    __cpuid_count(leaf, subleaf, a, b, c, d);
    syscall(SYS_arch_prctl, ARCH_SET_CPUID, 0);
    if (leaf == 7 && subleaf == 0) b &= ~NEWER_B, c &= ~NEWER_C, d &= ~NEWER_D;
    if (leaf == 7 && subleaf == 1) a = b = c = d = 0;
    registers[REG_RAX] = a, registers[REG_RBX] = b, registers[REG_RCX] = c, registers[REG_RDX] = d;
    registers[REG_RIP] += 2;
}

/* PyTorch's loader processes would put their own handler in its place. */
int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    __typeof__(sigaction) *real = dlsym(RTLD_NEXT, "sigaction");
    int replaces = number == SIGSEGV && action && action->sa_sigaction != answer;
    return real(number, replaces ? NULL : action, old);
}

__attribute__((constructor)) static void start(void) {
    struct sigaction action = {.sa_sigaction = answer, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &action, NULL);
    if (syscall(SYS_arch_prctl, ARCH_SET_CPUID, 0)) {
        fputs("This CPU or kernel can't intercept CPUID. Use a machine with AVX2 alone.\n", stderr);
        _exit(2);
    }
}
