#include "cli/saves.h"

#include "base/os.h"
#include "base/output.h"
#include "base/path.h"
#include "repo/reader.h"

int saves_command_open(struct saves_command *command, struct error *err)
{
	if (state_open_even_if_lost(&command->state, &command->repo, err) < 0)
		return -1;
	reader_close();
	command->saves = (struct saves_process){ .repo = &command->repo,
						 .state = &command->state,
						 .name = "projbox-read",
						 .runs_git = true };
	/* No sandbox can reach the state, where macOS gives such a file a name for a moment. */
	if (dir_make_exact(command->state.dir, err) < 0)
		return -1;
	os_keep_anonymous_files_in(command->state.dir);
	command->output = os_anonymous_file();
	return command->output < 0 ? error_errno(err, "cannot make a scratch file") : 0;
}

static int print(struct saves_command *command, int result)
{
	output_copy(command->output, &command->copied);
	STRV_EACH(note, command->saves.process.answer.lists)
		notice("%s", note);
	return result;
}

int saves_command_list(struct saves_command *command, bool as_json, struct error *err)
{
	AUTO_STRV struct strv fields = { 0 };

	order_add_number(&fields, as_json);
	if (saves_process_start(&command->saves, CHECKOUT_LIST_SAVES, &fields, command->output,
				err) < 0)
		return -1;
	return print(command, confined_await(&command->saves.process, -1, err));
}

int saves_command_show(struct saves_command *command, enum changes_form form, char **words,
		       bool are_paths, struct error *err)
{
	struct saves_process *saves = &command->saves;
	AUTO_STRV struct strv fields = { 0 }, order = { 0 };

	saves->needs_libgit2 = form == CHANGES_PATCH;
	saves->is_writer = form == CHANGES_FOR_UNDO;
	if (saves->is_writer)
		saves->name = "projbox-undo";
	order_add(&fields, command->repo.cwd);
	order_add_number(&fields, are_paths);
	strv_add_all(&fields, (const char *const *)words);
	if (saves_process_start(saves, CHECKOUT_CHOOSE_SAVE, &fields, command->output, err) < 0 ||
	    saves_process_await(saves, err) < 0)
		return -1;
	order_add_number(&order, form);
	return print(command, confined_ask(&saves->process, CHECKOUT_SHOW_CHANGES, &order, err));
}

void saves_command_close(struct saves_command *command)
{
	saves_process_close(&command->saves);
	fd_close(&command->output);
	state_release(&command->state);
	repo_release(&command->repo);
}
