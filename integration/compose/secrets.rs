//! Secret values reach the container, and neither git nor the terminal.

use super::*;

/// Each secret of these tests has this in it.
const MARK: &str = "hush";

#[track_caller]
fn assert_kept_private(project: &Project, run: Run) {
    run.never_says(MARK);
    project.git("init").succeeds();
    let listed = project.git("ls-files --others --exclude-standard k8s devloop.yaml");
    let listed = listed.succeeds().stdout;
    assert!(listed.contains("devloop.yaml"), "{listed}");
    for file in listed.lines() {
        assert!(!project.read(file).contains(MARK), "{file}");
    }
}

#[test]
fn passwords_in_the_compose_file_move_to_an_ignored_file() {
    let project = with_compose(
        r#"
        services:
          db:
            image: mysql
            environment:
              MYSQL_ROOT_PASSWORD: hush-1
              MYSQL_PASSWORD_FILE: /run/secrets/db
              MYSQL_ALLOW_EMPTY_PASSWORD: "no"
            healthcheck: {test: [CMD, mysqladmin, ping, -phush-1]}
          cache:
            image: redis
            command: redis-server --requirepass hush-2 --port 1
          api:
            build: {context: ., args: {NPM_TOKEN: hush-3}}
            command: [serve, "--key=${API_KEY:-hush-4}"]
            environment:
              MYSQL_ROOT_PASSWORD: hush-other
              URL: mysql://root:hush-5@db/shop
              CONNECTION: Server=db;Password=hush-6;Timeout=5
              PEM: "-----BEGIN PRIVATE KEY-----\nhush-7\n"
            configs: [settings]
        configs:
          settings: {content: "password: hush-8\n"}
        "#,
    );
    project.write("Dockerfile", "FROM busybox\nCOPY . /app\n");
    let preview = project.devloop("init --dry-run").succeeds();
    preview.says("secretKeyRef").never_says(MARK);
    let (run, rendered) = convert(&project);
    let run = run
        .says("copied to k8s/.secrets/values.env, which git ignores: MYSQL_ROOT_PASSWORD")
        .says("the build argument NPM_TOKEN looks secret")
        .says("add the line `k8s` to .dockerignore");
    assert_kept_private(&project, run);
    assert_has(
        &rendered.environment("db"),
        &[("MYSQL_ROOT_PASSWORD", "hush-1")],
    );
    assert!(
        project
            .read("k8s/db/db.yaml")
            .contains("value: /run/secrets/db")
    );
    assert_eq!(
        rendered.words("cache", "args"),
        ["redis-server", "--requirepass", "hush-2", "--port", "1"]
    );
    assert_eq!(rendered.words("api", "args"), ["serve", "--key=hush-4"]);
    let expected = [
        ("MYSQL_ROOT_PASSWORD", "hush-other"),
        ("URL", "mysql://root:hush-5@db/shop"),
        ("CONNECTION", "Server=db;Password=hush-6;Timeout=5"),
        ("PEM", "-----BEGIN PRIVATE KEY-----\nhush-7\n"),
    ];
    assert_has(&rendered.environment("api"), &expected);
    assert_eq!(
        rendered.files("api", "/settings"),
        ("Secret", pairs(&[("", "password: hush-8\n")]))
    );
}

#[test]
fn values_stay_in_their_files_and_edits_there_count() {
    let project = with_compose(
        "
        services:
          api:
            image: busybox
            env_file: [first.env, {path: second.env}, {path: none.env, required: false}]
            environment: ['URL=http://${HOST}/x', C=own, 'LATER=a${UNSET}']
            secrets: [token, {source: token, target: /etc/token}]
        secrets:
          token: {file: token.txt}
        ",
    );
    project
        .write(".env", "HOST=hush-1\n")
        .write("token.txt", "hush-2\n");
    project
        .write("first.env", "A=hush-3\nB=hush-3\n")
        .write("second.env", "B=hush-4\nC=hush-4\n");
    let (run, _) = convert(&project);
    let run = run
        .says("at each deploy: token.txt, first.env, second.env, .env")
        .says("not set: UNSET");
    assert_kept_private(&project, run);
    assert_eq!(project.read("k8s/.secrets/values.env"), "UNSET=\n");

    project
        .write(".env", "HOST=edited\n")
        .write("k8s/.secrets/values.env", "UNSET=b\n");
    let rendered = Rendered::of(&project);
    let expected = [
        ("A", "hush-3"),
        ("B", "hush-4"),
        ("C", "own"),
        ("URL", "http://edited/x"),
        ("LATER", "ab"),
    ];
    assert_has(&rendered.environment("api"), &expected);
    for path in ["/run/secrets/token", "/etc/token"] {
        assert_eq!(
            rendered.files("api", path),
            ("Secret", pairs(&[("", "hush-2\n")]))
        );
    }
}

#[test]
fn an_env_file_that_kustomize_would_misread_is_copied() {
    let project = with_compose("services: {api: {image: busybox, env_file: api.env}}");
    let lines = [
        "export A=hush # note",
        "B = 'a $A \\n \\'b\\''",
        r#"C="${A}\t\"\$A\" # c" # note"#,
        "D=\"hush\ntwo\"",
        "E=a#b",
        "F",
        "G: ${NONE:-$A}",
    ];
    project.write("api.env", lines.join("\n"));
    let (run, rendered) = convert(&project);
    assert_kept_private(
        &project,
        run.says("to k8s/.secrets/api.env, which git ignores"),
    );
    let expected = [
        ("A", "hush"),
        ("B", "a $A \\n 'b'"),
        ("C", "hush\t\"$A\" # c"),
        ("D", "hush\ntwo"),
        ("E", "a#b"),
        ("G", "hush"),
    ];
    assert_eq!(rendered.environment("api"), pairs(&expected));
}

#[test]
fn a_bad_line_of_an_env_file_is_named_but_not_shown() {
    let project = with_compose("services: {api: {image: busybox}}");
    let doubling = format!("A=hush\n{}", "A=$A$A\n".repeat(40));
    let cases = [
        ("A=1\nhush hush\n", ".env:2:1"),
        ("A='hush\n", "never closed"),
        (&doubling, "larger than"),
    ];
    for (text, message) in cases {
        project.write(".env", text);
        project.devloop(INIT).fails().says(message).never_says(MARK);
    }
}

#[test]
fn a_probe_gets_its_variables_through_a_shell() {
    let project = with_compose(
        r#"
        services:
          script:
            image: busybox
            healthcheck: {test: "printf '%s|' $WORD \"a $WORD\" 'b $WORD' $$(echo c)", interval: 1m, retries: 2}
          line:
            image: busybox
            healthcheck: {test: $LINE}
          words:
            image: busybox
            healthcheck: {test: [CMD, printf, "%s|", "$WORD", "it's $WORD"]}
        "#,
    );
    project.write(".env", "WORD=hush\nLINE=printf hush; printf 2\n");
    let (run, rendered) = convert(&project);
    assert_kept_private(&project, run);
    for (name, printed) in [
        ("script", "hush|a hush|b hush|c|"),
        ("line", "hush2"),
        ("words", "hush|it's hush|"),
    ] {
        let words = items(&rendered.container(name)["readinessProbe"]["exec"]["command"]);
        let words = Vec::from_iter(words.map(|it| expand(it.as_str().unwrap(), &BTreeMap::new())));
        let mut probe = project.program(&words[0], "");
        probe.args(&words[1..]).envs(rendered.environment(name));
        assert_eq!(
            String::from_utf8(probe.output().unwrap().stdout).unwrap(),
            printed
        );
    }
    let container = rendered.container("script");
    let probe = &container["readinessProbe"];
    assert_eq!(
        [&probe["periodSeconds"], &probe["failureThreshold"]],
        [5, 24]
    );
    assert!(container["livenessProbe"].is_null() && container["startupProbe"].is_null());
}
