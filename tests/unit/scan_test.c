#include "support.h"

#include <stdlib.h>

#define ZLIB_CONST
#include <zlib.h>

#include "base/text.h"
#include "checkout/orders.h"
#include "checkout/parent.h"
#include "ipc/spawner.h"
#include "lending.h"
#include "policy/config/parse.h"
#include "proxy/inspect/scan.h"
#include "verdict/secret.h"

/* Made up, and put together by the compiler so that no other scanner takes them for real. */
#define NOISE16 "q7Zk2LmX9vB4nR8t"
#define NOISE36 NOISE16 NOISE16 "w3Yd"
#define GITHUB "ghp_" NOISE36
#define HEADING                                                                                    \
	"-----BEGIN RSA PRIVATE "                                                                  \
	"KEY-----"
#define VALUE "s3cr3t/+value?&>>>~ \"x\""

static void shapes_are_known_and_their_look_alikes_are_not(void **state)
{
	static const char *const secrets[] = {
		GITHUB,
		"x=" GITHUB "&y",
		"line\\n" GITHUB,
		"a%3D" GITHUB,
		"AKIA" NOISE16,
		"sk-ant-api03-" NOISE36,
		"glpat-" NOISE36,
		"npm_" NOISE36,
		"https://hooks.slack.com/services/T01/B01/" NOISE36,
		"https://discord.com/api/webhooks/123/" NOISE36 NOISE36,
		"https://a.webhook.office.com/webhookb2/" NOISE36 "@" NOISE36,
		HEADING "\n" NOISE36 NOISE36,
		"--" HEADING "\\n" NOISE36 NOISE36,
		HEADING "\nProc-Type: 4,ENCRYPTED\n\n" NOISE36 NOISE36,
	};
	static const char *const harmless[] = {
		"",
		"ghp_" NOISE16,
		"x" GITHUB,
		"AKIA" NOISE16 "A",
		"AKIA"
		"IOSFODNN7EXAMPLE",
		"ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx",
		"task-" NOISE36 "abcdefghijkl",
		"if (line == \"" HEADING "\") return true;",
		"npm_config_user_agent",
		"https://hooks.slack.com/services/T00000000/B00000000/XXXXXXXXXXXXXXXXXXXXXXXX",
		"-----BEGIN CERTIFICATE-----\n" NOISE36 NOISE36,
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(secrets); i++)
		if (!secret_value(secrets[i]))
			fail_msg("missed %s", secrets[i]);
	for (size_t i = 0; i < ARRAY_LEN(harmless); i++)
		if (secret_value(harmless[i]))
			fail_msg("took %s for a secret", harmless[i]);
}

/* The worker fetches the user's secrets before it searches its first request. */
static struct scanner *scanner_with_policy(struct lending *lending, const char *text)
{
	AUTO_FREE char *policy = xasprintf("[inspect]\nhosts = searched.test\n%s", text);
	struct inspection inspection = { .inspector = &lending->inspector,
					 .target = target_from_text("searched.test"),
					 .head = &(struct http_head){ .method = "GET",
								      .target = "/" } };

	lending_use_policy(lending, policy);
	lending_begin_calls(lending);
	struct refusal *refusal = secret_filter_head(&inspection);
	lending_end_calls(lending);
	assert_null(refusal);
	assert_true(lending->inspector.has_secrets);
	free(inspection.shown);
	return &lending->inspector.scanner;
}

static struct scanner *scanner_with_dotenv(struct lending *lending, const char *text)
{
	lending_write(lending, ".env", text);
	return scanner_with_policy(lending, "");
}

/* Feeds pieces of up to `step` bytes, and appends what was cleared. */
static int scan_all(struct scanner *scanner, const char *encoding, const struct buf *body,
		    unsigned step, struct buf *cleared, struct error *err)
{
	struct scan *scan = scan_new(scanner, encoding, err);
	uint64_t seed = step;
	int result = scan ? 0 : -1;

	for (size_t at = 0, len; result == 0 && at < body->len; at += len) {
		len = 1 + random_below(&seed, step);
		len = len < body->len - at ? len : body->len - at;
		result = scan_feed(scan, body->data + at, len, false, cleared, err);
	}
	if (result == 0)
		result = scan_feed(scan, "", 0, true, cleared, err);
	scan_free(scan);
	return result;
}

static void add_gzip(struct buf *packed, const struct buf *plain)
{
	z_stream zlib = { .next_in = (const Bytef *)plain->data, .avail_in = (uInt)plain->len };

	assert_int_equal(deflateInit2(&zlib, 1, Z_DEFLATED, MAX_WBITS + 16, 8, 0), Z_OK);
	zlib.avail_out = (uInt)deflateBound(&zlib, plain->len);
	zlib.next_out = (Bytef *)buf_reserve(packed, zlib.avail_out);
	assert_int_equal(deflate(&zlib, Z_FINISH), Z_STREAM_END);
	buf_resize(packed, packed->len + zlib.total_out);
	deflateEnd(&zlib);
}

static void add_filler(struct buf *body, size_t len, uint64_t *seed)
{
	while (len--)
		buf_addc(body, "abcdefg hij,KLM\n%\\01"[random_below(seed, 20)]);
	buf_addc(body, ' ');
}

static void add_spelling(struct buf *body, unsigned which)
{
	AUTO_FREE char *shifted = xasprintf("%*s" VALUE "\n", (int)(which % 3), "");
	AUTO_FREE char *digits = text_base64(shifted, strlen(shifted));
	AUTO_FREE char *escaped = text_percent_encode(which % 2 ? VALUE : digits);
	AUTO_FREE char *wrapped = xasprintf("%.11s\r\n%s", digits, digits + 11);
	const char *spellings[] = { VALUE,
				    digits,
				    escaped,
				    wrapped,
				    GITHUB " ",
				    "s3cr3t\\/+value?\\u0026>>>~ \\\"x\\\"",
				    HEADING "\n" NOISE36 NOISE36 };

	buf_adds(body, spellings[which % ARRAY_LEN(spellings)]);
}

static void no_byte_of_a_secret_is_cleared_wherever_it_lies(void **state)
{
	struct scanner *scanner =
		scanner_with_dotenv(*state, "export DB_PASSWORD='" VALUE "' # note\n");
	uint64_t seed = 3;
	struct error err;

	for (unsigned round = 0; round < 420; round++) {
		AUTO_BUF struct buf body = { 0 };
		AUTO_BUF struct buf cleared = { 0 };
		unsigned step = 1U << random_below(&seed, 15);

		/* Half of them straddle the end of the first search. */
		add_filler(&body,
			   round / 42 % 2 ? random_below(&seed, 30000)
					  : 9216 - random_below(&seed, 40),
			   &seed);
		size_t start = body.len;
		assert_int_equal(scan_all(scanner, NULL, &body, step, &cleared, &err), 0);
		assert_string_equal(cleared.data, body.data);

		buf_release(&cleared);
		add_spelling(&body, round);
		add_filler(&body, random_below(&seed, 20000), &seed);
		assert_int_equal(scan_all(scanner, NULL, &body, step, &cleared, &err), -1);
		assert_true(cleared.len <= start);
		assert_null(strstr(err.text, "s3cr3t"));
	}
}

static void gzip_is_searched_by_header_or_by_looks(void **state)
{
	struct scanner *scanner = scanner_with_policy(*state, "");
	uint64_t seed = 4;
	struct error err;

	for (unsigned round = 0; round < 24; round++) {
		const char *encoding = round % 2 ? "gzip" : NULL;
		AUTO_BUF struct buf plain = { 0 };
		AUTO_BUF struct buf packed = { 0 };
		AUTO_BUF struct buf twice = { 0 };
		AUTO_BUF struct buf cleared = { 0 };

		add_filler(&plain, 100000 + random_below(&seed, 9000), &seed);
		add_gzip(&packed, &plain);
		assert_int_equal(
			scan_all(scanner, encoding, &packed, 1U << round / 2, &cleared, &err), 0);
		assert_int_equal(cleared.len, packed.len);
		assert_memory_equal(cleared.data, packed.data, packed.len);

		size_t start = packed.len;
		buf_release(&cleared);
		memcpy(plain.data, GITHUB " ", sizeof(GITHUB));
		add_gzip(&packed, &plain);
		assert_int_equal(
			scan_all(scanner, encoding, &packed, 1U << round / 2, &cleared, &err), -1);
		assert_contains(err.text, "a GitHub token");
		assert_in_range(cleared.len, 1, start);

		add_gzip(&twice, &packed);
		assert_int_equal(scan_all(scanner, encoding, &twice, 5000, &cleared, &err), -1);
		assert_contains(err.text, "a GitHub token");
	}
}

static void what_cannot_be_searched_is_refused(void **state)
{
	struct scanner *scanner = scanner_with_policy(*state, "");
	AUTO_BUF struct buf zeros = { 0 };
	AUTO_BUF struct buf body = { 0 };
	AUTO_BUF struct buf cleared = { 0 };
	struct error err;

	assert_null(scan_new(scanner, "br", &err));
	assert_contains(err.text, "Content-Encoding");

	buf_adds(&body, "\x1f\x8b\x08\xff only looks like gzip");
	assert_int_equal(scan_all(scanner, NULL, &body, 9, &cleared, &err), 0);
	assert_int_equal(scan_all(scanner, "gzip", &body, 9, &cleared, &err), -1);
	assert_contains(err.text, "damaged");

	memset(buf_reserve(&zeros, MIB), 0, MIB);
	buf_resize(&zeros, MIB);
	buf_release(&body);
	for (int i = 0; i < 40; i++)
		add_gzip(&body, &zeros);
	assert_int_equal(scan_all(scanner, "gzip", &body, 9000, &cleared, &err), -1);
	assert_contains(err.text, "100 times");
}

static void dotenv_values_count_unless_they_are_commonplace(void **state)
{
	struct scanner *scanner = scanner_with_dotenv(
		*state, "# OLD_KEY=commented0ut\nNODE_ENV=production1\r\nDB_PASSWORD=postgres\n"
			"AUTH_URL=https://login.example.com/x1\nKEY_FILE=/etc/ssl/app1.pem\n"
			"NEXT_PUBLIC_KEY=pk_0123456789\nAPI_KEY = k3y-0f-the-app # note\r\n"
			"DATABASE_URL=\"postgres://app:pa55w0rd%21@db/app\"\nJWT_SECRET=\"l1ne "
			"one\nline two\"");
	static const char *const secrets[] = { "/?k3y-0f-the-app", "/pa55w0rd!",
					       "/l1ne+one%0Aline+two" };
	struct error err;

	assert_int_equal(scan_url(scanner,
				  "/commented0ut/production1/postgres/etc/ssl/app1.pem/"
				  "pk_0123456789?https://login.example.com/x1",
				  &err),
			 0);
	for (size_t i = 0; i < ARRAY_LEN(secrets); i++)
		if (scan_url(scanner, secrets[i], &err) == 0)
			fail_msg("missed %s", secrets[i]);
	assert_contains(err.text, "the value of JWT_SECRET in .env");
}

static void only_a_secrets_own_service_gets_it_and_only_as_authorisation(void **state)
{
	static const struct {
		const char *host, *name, *value;
		int result;
	} cases[] = {
		{ "api.github.com", "Authorization", "Bearer " GITHUB, 0 },
		{ "api.github.com", "X-Note", GITHUB, -1 },
		{ "notgithub.com", "Authorization", "Bearer " GITHUB, -1 },
		{ "api.github.com", "Authorization", GITHUB " AKIA" NOISE16, -1 },
		{ "api.github.com", "Authorization", GITHUB "ag3ntsOwnKey", -1 },
		{ "api.github.com", GITHUB, "1", -1 },
		{ "model.test", "x-api-key", "ag3ntsOwnKey", 0 },
		{ "gateway.test:8443", "x-api-key", "ag3ntsOwnKey", 0 },
		{ "gateway.test:8443", "Authorization", "Bearer sk-ant-oat01-" NOISE36, 0 },
		{ "model.test", "x-api-key", "s3rvicesOwn", -1 },
		{ "service.test", "Authorization", "Basic dTpzM3J2aWNlc093bg==", 0 },
		{ "model.test", "Authorization", "Basic dTpzM3J2aWNlc093bg==", -1 },
		/* "u:", a NUL, and a token of a known shape. */
		{ "model.test", "Authorization", "Basic dToAQUtJQXE3WmsyTG1YOXZCNG5SOHQ=", -1 },
	};
	static const char preset[] = "[preset]\nurl_env = MODEL_URL\n[network]\nallow = "
				     "model.test\n[env]\npass = MODEL_KEY";
	struct lending *lending = *state;
	struct preset agent = { 0 };
	struct error err;

	assert_int_equal(
		parse_policy(&agent.settings, preset, strlen(preset), "agent", LAYER_PRESET, &err),
		0);
	lending->project.agent = &agent;
	setenv("MODEL_URL", "https://gateway.test:8443/v1", 1);
	setenv("MODEL_KEY", "ag3ntsOwnKey", 1);
	setenv("SERVICE", "s3rvicesOwn", 1);
	setenv("GH_TOKEN", GITHUB, 1);
	struct scanner *scanner =
		scanner_with_policy(lending, "[credentials]\nSERVICE = service.test");
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct target target = target_from_text(cases[i].host);

		if (scan_header(scanner, &target, cases[i].name, cases[i].value, &err) !=
		    cases[i].result)
			fail_msg("case %zu", i);
	}
	settings_release(&agent.settings);
	lending->project.agent = NULL;
}

static void prepare_nothing(void)
{
}

/* A reader that is not confined, which the sanitizers would not survive. */
static void read_env_files(struct link *parent, void *context)
{
	struct message message;
	struct error err;

	(void)context;
	parent_adopt(parent);
	while (link_await(parent, &message, -1, &err) > 0)
		if (message.numbers[0] == CHECKOUT_READ_ENV_FILES)
			parent_send_done(
				do_read_env_files(&(struct order){ .next = message.texts }, &err),
				&err);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(shapes_are_known_and_their_look_alikes_are_not),
		LENDING_TEST(no_byte_of_a_secret_is_cleared_wherever_it_lies),
		LENDING_TEST(gzip_is_searched_by_header_or_by_looks),
		LENDING_TEST(what_cannot_be_searched_is_refused),
		LENDING_TEST(dotenv_values_count_unless_they_are_commonplace),
		LENDING_TEST(only_a_secrets_own_service_gets_it_and_only_as_authorisation),
	};

	spawner_start(&(struct spawner_program){ prepare_nothing, read_env_files });
	int result = cmocka_run_group_tests(tests, NULL, NULL);
	spawner_stop();
	return result;
}
