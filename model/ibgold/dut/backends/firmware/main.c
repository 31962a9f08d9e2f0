/* The main program around a user's firmware. It makes the calls that process.py asks for.
 *
 * Standard input carries `struct call`s, each followed by its packet. A call that asks for an
 * answer gets an int32_t on standard output, followed by that many bytes. Both ends run on one
 * machine, so numbers are in its byte order.
 *
 * build.py defines IBGOLD_OUT_SIZE and IBGOLD_IN_SIZE, and hooks.py writes the ibgold_* functions.
 */
#define _XOPEN_SOURCE 700

#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

enum hook { RESET, HANDLE, TICK, LINK, ARRIVAL, VIOLATION, TRAP };
enum { UNWRITTEN = 0xA5, SLICES = 4 };

struct call {
    uint64_t value;
    uint32_t size;
    uint16_t port;
    uint8_t hook;
    uint8_t wants_answer;
};

int ibgold_reset(int port, uint64_t value, void *in, unsigned size, void *out);
int ibgold_handle(int port, uint64_t value, void *in, unsigned size, void *out);
int ibgold_tick(int port, uint64_t value, void *in, unsigned size, void *out);
int ibgold_link(int port, uint64_t value, void *in, unsigned size, void *out);
int ibgold_arrival(int port, uint64_t value, void *in, unsigned size, void *out);
int ibgold_violation(int port, uint64_t value, void *in, unsigned size, void *out);
int ibgold_trap(int port, uint64_t value, void *in, unsigned size, void *out);

static int (*const hooks[])(int, uint64_t, void *, unsigned, void *) = {
    [RESET] = ibgold_reset,     [HANDLE] = ibgold_handle,       [TICK] = ibgold_tick,
    [LINK] = ibgold_link,       [ARRIVAL] = ibgold_arrival,     [TRAP] = ibgold_trap,
    [VIOLATION] = ibgold_violation,
};

static FILE *calls, *answers;
static unsigned real_seconds;
static int is_finished;
static volatile sig_atomic_t slices_used; /* of the CPU time that one call may take */

/* The address sanitizer prints the stack on abort(), and that shows where the firmware is stuck. */
static void on_timer(int signal_number)
{
    if (signal_number == SIGPROF && ++slices_used <= SLICES)
        return;
    signal(SIGPROF, SIG_IGN);
    signal(SIGALRM, SIG_DFL);
    alarm(real_seconds); /* in case the report itself gets stuck */
    fputs(signal_number == SIGPROF ? "\nibgold: out of CPU time\n" : "\nibgold: out of real time\n",
          stderr);
    abort();
}

static void on_exit_call(void)
{
    if (!is_finished) {
        fputs("\nibgold: exit\n", stderr);
        abort();
    }
}

static void start_timers(long cpu_microseconds)
{
    long slice = cpu_microseconds / SLICES;
    struct timeval period = {slice / 1000000, slice % 1000000};
    struct itimerval timer = {period, period};
    struct sigaction action = {.sa_handler = on_timer, .sa_flags = SA_RESTART | SA_NODEFER};

    sigaction(SIGPROF, &action, NULL);
    sigaction(SIGALRM, &action, NULL);
    setitimer(ITIMER_PROF, &timer, NULL);
    alarm(real_seconds);
}

static long setting(const char *name)
{
    const char *text = getenv(name);
    return text ? atol(text) : 0;
}

/* This runs before the firmware's own constructors, since they may print or hang too. */
__attribute__((constructor(101))) static void take_over(void)
{
    int empty[2];

    calls = fdopen(dup(STDIN_FILENO), "rb");
    answers = fdopen(dup(STDOUT_FILENO), "wb");
    if (!calls || !answers || pipe(empty) != 0)
        _Exit(EXIT_FAILURE);
    /* The firmware reads an empty input, and what it prints goes to the log. */
    close(empty[1]);
    dup2(empty[0], STDIN_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    setvbuf(stdout, NULL, _IONBF, 0);
    signal(SIGINT, SIG_IGN); /* Ctrl-C is for ibgold, which then closes our input */

    real_seconds = (unsigned)setting("IBGOLD_REAL_SECONDS");
    start_timers(setting("IBGOLD_CPU_MICROSECONDS"));
    atexit(on_exit_call);
}

/* Each buffer is allocated for one call, so the sanitizer sees an overrun or a kept pointer. */
static void *buffer(size_t size)
{
    return size ? memset(malloc(size), UNWRITTEN, size) : NULL;
}

int main(void)
{
    struct call call;

    alarm(0);
    while (fread(&call, sizeof call, 1, calls) == 1) {
        int is_short = call.hook == HANDLE && call.size < IBGOLD_IN_SIZE;
        void *in = buffer(is_short ? IBGOLD_IN_SIZE : call.size);
        void *out = buffer(call.hook == HANDLE || call.hook == TRAP ? IBGOLD_OUT_SIZE : 0);
        int32_t size;

        if (call.size && fread(in, call.size, 1, calls) != 1)
            break;
        slices_used = 0;
        alarm(real_seconds);
        size = hooks[call.hook](call.port, call.value, in, call.size, out);
        if (call.wants_answer) {
            alarm(0);
            fwrite(&size, sizeof size, 1, answers);
            if (0 < size && size <= IBGOLD_OUT_SIZE)
                fwrite(out, (size_t)size, 1, answers);
            fflush(answers);
        }
        free(in);
        free(out);
    }
    is_finished = 1;
    alarm(real_seconds);
    exit(EXIT_SUCCESS); /* and not _Exit(), so that a build with --coverage writes its counts */
}
