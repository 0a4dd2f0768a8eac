/* Runs a command from a small parent, whose own memory would otherwise count as the command's.
 * Usage: lap RESULT_FD LIMIT_SECONDS COMMAND...   writes "seconds kilobytes status" to RESULT_FD */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static pid_t child;

static void stop(int signal) {
  (void)signal;
  kill(child, SIGKILL);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
  if (argc < 4) return 2;
  double limit = atof(argv[2]), started = now();
  if (!(child = fork())) execv(argv[3], argv + 3), _exit(127);
  signal(SIGALRM, stop);
  setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {limit, (limit - (long)limit) * 1e6}}, NULL);
  int status;
  struct rusage usage;
  if (wait4(child, &status, 0, &usage) < 0) return 1;
  dprintf(atoi(argv[1]), "%f %ld %d", now() - started, usage.ru_maxrss, WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status));
  return 0;
}
