use crate::load;

#[test]
fn a_mistake_names_its_file_line_and_key_and_the_near_miss() {
    for (changes, expected) in [
        (
            "\n[limits.group]\ncuont = 5",
            "mine.toml:3: limits.group.cuont: unknown field `cuont`; did you mean `count`?",
        ),
        (
            "[limits.grop]\ncount = 5",
            "mine.toml:1: limits.grop: missing field `window`; did you mean `limits.group`?",
        ),
        (
            "[Limits.group]\ncount = 5",
            "mine.toml:1: Limits: unknown field `Limits`; did you mean `limits`?",
        ),
        (
            "[limits.grop]\ncount = 5\nwindow = '1s'",
            "mine.toml:1: limits.grop: no route lists this limit; did you mean `limits.group`?",
        ),
        (
            "routes.post.limits = ['groups']",
            "mine.toml:1: routes.post.limits: there is no limit `groups`; did you mean `group`?",
        ),
        (
            "[limits.group]\n\nwhen = { rooom = true }",
            "mine.toml:3: limits.group.when.rooom: there is no key `rooom`; did you mean `room`?",
        ),
        (
            "keys.room.normalise = [\n'lowercase',\n'lower']",
            "mine.toml:3: keys.room.normalise.1: unknown variant `lower`; did you mean `lowercase`?",
        ),
        (
            "replies.error.body = '${mesage}'",
            "mine.toml:1: replies.error.body: there is no blank `mesage`; did you mean `message`?",
        ),
        (
            "limits.group.window = '0s'",
            "mine.toml:1: limits.group.window: a window lasts from 1ms to 366 days",
        ),
        (
            "limits.group.message = '${token}'",
            "mine.toml:1: limits.group.message: there is no blank `token`, only: status, message, \
             wait, exact_wait, limit, count, window, remaining, reset_at, room",
        ),
        (
            "limits.group.refusal = 'eror'",
            "mine.toml:1: limits.group.refusal: there is no reply `eror`; did you mean `error`?",
        ),
        (
            "limits.group = { block = '1h', ladder = ['1h'] }",
            "mine.toml:1: limits.group.block: a limit has a `block` or a `ladder`, not both",
        ),
        (
            "limits.group.cases.big.when.room = 1",
            "mine.toml:1: limits.group.cases.big: a case needs a `count`, a `burst` or `unlimited = true`",
        ),
        ("keys.room.from = ['path:id']", "mine.toml:1: keys.room.from: no path has `{id}`"),
        (
            "keys.room.from = ['identity:workspaces']",
            "mine.toml:1: keys.room.from.0: there is no part of an identity `workspaces`; did you mean `workspace`?",
        ),
        (
            "label = 'token'",
            "mine.toml:1: label: the `label` is shown in logs, so it cannot be a secret key",
        ),
        (
            "routes.post.limits = ['group', 'group']",
            "mine.toml:1: routes.post.limits: a limit is listed twice",
        ),
        (
            "[routes.mine]",
            "mine.toml:1: routes.mine: a route with no `on` or `when` takes every call, so it must be the last one",
        ),
        (
            "responses.gone = { status = 401, means = 'stop' }",
            "mine.toml:1: responses.gone.means: `stop` needs a `scope` and a `default_wait`",
        ),
        (
            "responses.bad = { status = 403, means = 'final', strike = true }",
            "mine.toml:1: responses.bad.strike: this needs `[strikes]`",
        ),
        (
            "limits.group.learned = { count = 'x-limit', remaining = 'x-left' }",
            "mine.toml:1: limits.group.learned: name the header of `reset_after` or of `reset_at`",
        ),
        (
            "format = 2\nnews = true",
            "mine.toml:1: format: this botpace reads profiles of format 1 only",
        ),
    ] {
        assert_eq!(load(changes).unwrap_err().to_string(), expected);
    }
}

#[test]
fn a_value_of_the_wrong_kind_is_blamed_on_its_line() {
    for changes in [
        "limits.group.count = 0",
        "limits.group.count = -1",
        "limits.group.count = 'many'",
        "limits.group.window = 60",
        "limits.group.window = 'soon'",
        "limits.group.when.room = { least = 1 }",
        "keys.room.from = ['cookie:room']",
        "keys.room.pattern = '('",
        "paths = ['/{unclosed']",
        "routes.post.on = ['POST /rooms/:room']",
        "routes.post.on = ['rooms']",
        "routes.post.on = ['/{*all}/more']",
        "replies.error.status = 99",
        "limits = 5",
        "name = unquoted",
    ] {
        let mistake = load(&format!("# My changes\n{changes}")).unwrap_err().to_string();
        assert!(mistake.starts_with("mine.toml:2: "), "{mistake}");
    }
}

#[test]
fn a_change_keeps_the_rest_and_a_new_route_goes_first() {
    let profile = load("limits.group.count = 5\nroutes.lobby.when.room = 'LOB*'").unwrap();
    let classify = |path| {
        let (head, ()) = http::Request::post(path).body(()).unwrap().into_parts();
        profile.classify(&head, &Default::default()).unwrap()
    };
    let rule = classify("/rooms/7").charges()[0].rule;
    assert_eq!((rule.count(), rule.period().as_secs()), (5, 60));
    assert_eq!(classify("/rooms/lobby").route(), "lobby");
}
