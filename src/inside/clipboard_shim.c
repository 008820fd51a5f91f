/* Stands in for xclip and wl-paste, as far as a program needs those to paste an image. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "inside/control_client.h"
#include "inside/shims.h"

#define IMAGE_MAX (64 * MIB)

int clipboard_shim_main(char *const *args)
{
	bool lists = false, wants_image = false, reads = *args && strcmp(*args, "xclip") != 0;
	AUTO_STRV struct strv words = { 0 };
	AUTO_BUF struct buf path = { 0 }, image = { 0 };
	struct error err;

	for (; *args; args++) {
		lists |= text_among(*args, "TARGETS --list-types") || !strcmp(*args, "-l");
		wants_image |= text_ends(*args, "image/png");
		reads |= text_among(*args, "-o -out");
	}
	if (!reads || (!lists && !wants_image)) {
		notice("of the clipboard, only a PNG image can be read inside the sandbox");
		return 1;
	}
	strv_add(&words, "image");
	int status = control_lent_command(LENT_CLIPBOARD, &words, &path, &err);
	if (status > 0)
		return 1;
	if (status < 0 || (!lists && file_read(&image, buf_str(&path), IMAGE_MAX, &err) < 0))
		return error_print(&err);
	return lists ? puts("image/png") < 0
		     : fd_write_all(STDOUT_FILENO, image.data, image.len) < 0;
}
