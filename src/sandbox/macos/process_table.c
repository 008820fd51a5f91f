/* Runs inside: the table that the shims for ps, pgrep and pkill choose from. */

#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <uv.h>

#include "base/text.h"
#include "sandbox/macos/darwin.h"

static int compare_ages(const void *a, const void *b)
{
	const struct process *first = a, *second = b;

	if (first->started != second->started)
		return first->started < second->started ? -1 : 1;
	return first->pid - second->pid;
}

static void print_text(const char *text, char end)
{
	AUTO_FREE char *shown = text_escape(text);

	printf("%s%c", shown, end);
}

/* templates/shims/ps.sh names the columns. */
static void print_process(const struct process *process, const char *user)
{
	long age = (long)(time(NULL) - process->started), used = (long)process->processor_ms;
	char times[64];

	strftime(times, sizeof(times), "%H:%M\t%a %b %e %H:%M:%S %Y", localtime(&process->started));
	printf("%d\t%d\t%d\t%u\t%s\t%c\t%llu\t%llu\t", (int)process->pid, (int)process->parent,
	       (int)process->group, (unsigned)getuid(), user, process->state,
	       (unsigned long long)process->resident_bytes / KIB,
	       (unsigned long long)process->virtual_bytes / KIB);
	printf("%.1f\t%.1f\t%ld:%05.2f\t", (double)used / 10 / (double)(age + 1),
	       100.0 * (double)process->resident_bytes / (double)uv_get_total_memory(),
	       used / 60000, (double)(used % 60000) / 1000);
	if (age >= 3600)
		printf("%02ld:", age / 3600);
	printf("%02ld:%02ld\t%s\t%s\t", age / 60 % 60, age % 60, times, process->terminal);
	print_text(process->name, '\t');
	print_text(process->path, '\t');
	print_text(process->arguments, '\n');
}

/* As the launch's second stage does, this runs before main(). */
__attribute__((constructor)) static void list_processes(int argc, char **argv)
{
	if (argc != 2 || strcmp(argv[1], "--list-processes") != 0 || !darwin_is_confined())
		return;
	const struct passwd *account = getpwuid(getuid());
	struct process *processes;
	size_t count = darwin_processes(&processes);

	if (count)
		qsort(processes, count, sizeof(*processes), compare_ages);
	for (size_t i = 0; i < count; i++)
		print_process(&processes[i], account ? account->pw_name : "?");
	_exit(fflush(stdout) != 0);
}
