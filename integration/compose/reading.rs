//! Compose files mean what they mean to `docker compose config`.

use serde_json::json;

use super::*;

#[test]
fn text_stays_text_and_variables_follow_the_specification() {
    let mut project = with_compose(
        r#"
        x-shared: &shared
          ANSWER: "no"
          MODE: shared
        services:
          web:
            image: "nginx:${TAG:-1.27}"
            entrypoint: [run, "$$(id) $$$$", "${WORDS}"]
            command: serve --title "a#b c" '' $WORDS x\ y
            environment:
              <<: *shared
              MODE: on
              VERSION: 1.10
              LINES: "a\n  b\n"
              DOLLARS: "$$(MODE) $$$$ 5$ $$${WORDS}"
              DEFAULTS: "${EMPTY:-a}${EMPTY-b}${NONE-c}${NONE:-${EMPTY:-{d}}}${WORDS:+e}${NONE+f}"
              WINNER: $WINNER
              INHERITED:
              MISSING:
        "#,
    );
    project.write(
        ".env",
        "WORDS=one two\nEMPTY=\nWINNER=file\nINHERITED=here\n",
    );
    project.env("WINNER", "shell");
    let (run, rendered) = convert(&project);
    run.says("MISSING is left out");
    assert_eq!(rendered.container("web")["image"], "nginx:1.27");
    assert_eq!(
        rendered.words("web", "command"),
        ["run", "$(id) $$", "one two"]
    );
    let arguments = ["serve", "--title", "a#b c", "", "one", "two", "x y"];
    assert_eq!(rendered.words("web", "args"), arguments);
    let environment = rendered.environment("web");
    let expected = [
        ("ANSWER", "no"),
        ("MODE", "on"),
        ("VERSION", "1.10"),
        ("LINES", "a\n  b\n"),
        ("DOLLARS", "$(MODE) $$ 5$ $one two"),
        ("DEFAULTS", "ac{d}e"),
        ("WINNER", "shell"),
        ("INHERITED", "here"),
    ];
    assert_has(&environment, &expected);
    assert!(!environment.contains_key("MISSING"));
}

#[test]
fn later_files_override_earlier_ones() {
    let project = Project::new();
    let base = "
        services:
          web:
            build: ./web
            command: [first, word]
            environment: [A=1, B=1, C=1]
            ports: ['8080:80']
            cap_add: [CHOWN]
            volumes: ['old:/data']
            working_dir: /old
          gone: {image: busybox}
        ";
    let changes = "
        services:
          web:
            build: {target: dev}
            command: [second]
            environment: {B: 2, C: !reset null}
            ports: ['8443:443', '8080:80']
            cap_add: !override
              - NET_ADMIN
            volumes: ['new:/data']
            working_dir: !reset
          gone: !reset null
        ";
    project
        .write("docker-compose.yml", base)
        .write("docker-compose.override.yml", changes);
    project.write(
        "web/Dockerfile",
        "FROM busybox AS dev\nFROM dev\nEXPOSE 9\n",
    );
    let (_, rendered) = convert(&project);
    assert_eq!(rendered.names("Deployment"), ["web"]);
    let container = yaml(
        "
        name: web
        image: my-project-web
        args: [second]
        env: [{name: A, value: '1'}, {name: B, value: '2'}]
        ports: [{containerPort: 80}, {containerPort: 443}]
        volumeMounts: [{name: new, mountPath: /data, subPath: data}]
        securityContext: {capabilities: {add: [NET_ADMIN]}}
        ",
    );
    assert_eq!(*rendered.container("web"), container);
    let module = &modules(&project)[0];
    let artifacts = yaml("[{image: my-project-web, context: web, docker: {target: dev}}]");
    assert_eq!(module["build"]["artifacts"], artifacts);
    assert_eq!(items(&module["portForward"]).count(), 2);

    // Files that are named leave the override file out.
    project.remove("k8s").remove("devloop.yaml");
    project.write("more/ci.yaml", "services: {web: {environment: [A=ci]}}");
    let flags = "--compose-file docker-compose.yml --compose-file more/ci.yaml";
    project.devloop(&format!("{INIT} {flags}")).succeeds();
    let expected = pairs(&[("A", "ci"), ("B", "1"), ("C", "1")]);
    assert_eq!(Rendered::of(&project).environment("web"), expected);
}

#[test]
fn extended_and_included_files_have_their_own_paths_and_variables() {
    let mut project = with_compose(
        "
        name: shop
        include: [cache/stack.yaml]
        services:
          api:
            extends: {file: common/base.yaml, service: app}
            environment: [ROLE=api]
            depends_on: [cache]
          worker:
            extends: api
            environment: [ROLE=worker]
          tools: {image: busybox, profiles: [debug]}
          seed: {image: busybox, profiles: [demo]}
        ",
    );
    let base = "services: {app: {build: {context: ../src, args: {A: '{{b}}', B: }}, environment: {LEVEL: debug}}}";
    project
        .write("common/base.yaml", base)
        .write("src/Dockerfile", "FROM busybox\n");
    project.write(
        "cache/stack.yaml",
        "services: {cache: {image: 'redis:$REDIS'}}",
    );
    project.write("cache/.env", "REDIS=7");
    project.env("COMPOSE_PROFILES", "demo");
    let (run, rendered) = convert(&project);
    run.says("tools: left out, since the profile `debug` is off")
        .says("path or build: REDIS");
    assert_eq!(rendered.names("Deployment"), ["api", "cache", "worker"]);
    assert_eq!(rendered.names("Job"), ["seed"]);
    assert_eq!(rendered.container("cache")["image"], "redis:7");
    assert_eq!(
        rendered.environment("worker"),
        pairs(&[("LEVEL", "debug"), ("ROLE", "worker")])
    );
    assert_eq!(rendered.container("worker")["image"], "shop-api");
    let docker = json!({"buildArgs": {"A": r#"{{"{{"}}b}}"#, "B": null}});
    let artifacts = json!([{"image": "shop-api", "context": "src", "docker": docker}]);
    assert_eq!(modules(&project)[0]["build"]["artifacts"], artifacts);
}

#[test]
fn ports_become_services_and_forwards() {
    let project = with_compose(
        "
        services:
          api:
            build: .
            ports: [3000, '8000-8001:9000-9001', '[::1]:81:80', '53:53/udp', {target: 22, published: 2222}]
          queue:
            image: rabbitmq
            environment: [CALLBACK=http://api:7000/done]
        ",
    );
    project.write("Dockerfile", "FROM busybox\nEXPOSE 80 443\n");
    let (run, rendered) = convert(&project);
    run.says("api: Kubernetes cannot forward UDP ports");
    let api = &rendered.get("Service", "api")["spec"];
    let names = Vec::from_iter(items(&api["ports"]).map(|port| port["name"].as_str().unwrap()));
    assert_eq!(
        names.join(" "),
        "tcp-3000 tcp-9000 tcp-9001 tcp-80 udp-53 tcp-22 tcp-443 tcp-7000"
    );
    assert_eq!(api["clusterIP"], Value::Null);
    let headless = yaml("{clusterIP: None, selector: {app: queue}}");
    assert_eq!(rendered.get("Service", "queue")["spec"], headless);
    assert_eq!(rendered.pod("queue")["enableServiceLinks"], false);
    let module = &modules(&project)[0];
    let forwards =
        items(&module["portForward"]).map(|it| json!([it["localPort"], it["port"], it["address"]]));
    let expected =
        "[[3000, 3000, ~], [8000, 9000, ~], [8001, 9001, ~], [81, 80, '::1'], [2222, 22, ~]]";
    assert_eq!(Value::from_iter(forwards), yaml(expected));
}

#[test]
fn a_name_that_no_service_can_have_is_replaced_where_it_is_a_host() {
    let project = with_compose(
        "
        services:
          shop_db:
            image: postgres
            container_name: Postgres
            networks: {default: {aliases: [store]}}
          web:
            image: busybox
            links: ['shop_db:database']
            command: psql -h shop_db -d shop_db
            env_file: web.env
            environment:
              DB_HOST: shop_db
              DB_NAME: shop_db
              URL: postgres://shop_db@shop_db/shop_db
              PEERS: shop_db:1,shop_db:2,my_shop_db:3
        ",
    );
    project.write("web.env", "REPLICA_HOST=shop_db\n");
    let (run, rendered) = convert(&project);
    run.says("no Service can be called `shop_db`, so use the host name `shop-db`")
        .says("the value of REPLICA_HOST names the host `shop_db`");
    assert_eq!(
        rendered.names("Service"),
        ["database", "postgres", "shop-db", "store", "web"]
    );
    assert_eq!(
        rendered.get("Service", "store")["spec"]["selector"]["app"],
        "shop-db"
    );
    assert_eq!(
        rendered.words("web", "args"),
        ["psql", "-h", "shop-db", "-d", "shop_db"]
    );
    let expected = [
        ("DB_HOST", "shop-db"),
        ("DB_NAME", "shop_db"),
        ("URL", "postgres://shop_db@shop-db/shop_db"),
        ("PEERS", "shop-db:1,shop-db:2,my_shop_db:3"),
    ];
    assert_has(&rendered.environment("web"), &expected);
}

#[test]
fn each_key_that_is_left_is_named_once() {
    let project = with_compose(
        "
        services:
          a: {image: busybox, logging: {driver: none}, enviroment: [A=1], user: node, x-mine: 1, init: false}
          b: {image: busybox, logging: {driver: none}, deploy: {placement: {constraints: [x]}}}
        ",
    );
    let (run, _) = convert(&project);
    run.says("a, b: `logging` is not carried over")
        .says("did you mean `environment`?")
        .says("a: a name in `user` is not carried over")
        .says("b: `deploy.placement` is not carried over")
        .never_says("`x-mine`")
        .never_says("`init` is not");
}

#[test]
fn files_are_read_as_people_save_them() {
    let compose = "services:\n  web:\n    build: .\n    ports:\n    volumes: []\n    env_file: .env\n    cap_add: !reset [A]\n    environment:\n      - B=${A}\nvolumes:\n";
    let files = [
        ("compose.yaml", compose),
        (".env", "# note\nA=1\n\nC=2\n"),
        ("Dockerfile", "FROM busybox\nEXPOSE 80\n"),
    ];
    for (start, end) in [("\u{feff}", "\r\n"), ("", "\r")] {
        let project = Project::new();
        project.write("compose.override.yaml", "");
        for (name, text) in files {
            project.write_bytes(name, start.to_owned() + &text.replace('\n', end));
        }
        let (_, rendered) = convert(&project);
        assert_eq!(
            rendered.environment("web"),
            pairs(&[("A", "1"), ("B", "1"), ("C", "2")])
        );
        assert_eq!(
            rendered.container("web")["ports"],
            json!([{"containerPort": 80}])
        );
        assert_eq!(rendered.container("web")["securityContext"], Value::Null);
    }
}

#[test]
fn a_fault_is_named_with_its_line_and_nothing_is_written() {
    let nested = format!("command: '{}x{}'", "${A:-".repeat(100), "}".repeat(100));
    let cases = [
        ("ports: ['80:http']", "`ports` needs ports from 1 to 65535"),
        ("ports: ['1-3:1-2']", "`ports` needs ports from 1 to 65535"),
        ("command: echo ${A", "is not of the form ${NAME}"),
        (
            "command: echo ${NONE:?why}",
            "the variable NONE needs a value",
        ),
        (
            "command: echo 'a",
            "`command` needs its quotes to be closed",
        ),
        (&nested, "nests more than 32 levels"),
        ("depends_on: [wbe]", "there is no service `wbe`"),
        (
            "depends_on: [web]",
            "these services wait for one another: web",
        ),
        ("extends: other", "this file has no service `other`"),
        ("env_file: none.env", "none.env does not exist"),
        ("secrets: [none]", "the top-level `secrets` has no `none`"),
        (
            "healthcheck: {interval: soon}",
            "`healthcheck.interval` needs a duration",
        ),
        ("healthcheck: [a]", "`healthcheck` needs a map"),
        ("environment: [{A: b}]", "`environment` needs `NAME=value`"),
    ];
    let project = Project::new();
    for (line, message) in cases {
        let text = format!("services:\n  web:\n    image: busybox\n    {line}\n");
        project.write("compose.yaml", text);
        project
            .devloop(INIT)
            .fails()
            .says("compose.yaml:4:")
            .says(message);
    }
    project.write(
        "compose.yaml",
        "services: {a: {extends: b}, b: {extends: a}}",
    );
    project
        .devloop(INIT)
        .fails()
        .says("`extends` leads back to this service");
    assert!(!project.path("k8s").exists() && !project.path("devloop.yaml").exists());
}
