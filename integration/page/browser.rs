//! The page in Chromium, against a real `dev`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::json;

use super::chromium::Chromium;
use super::{Address, DEV, deployments, running_services};
use crate::observe::world::{IDLE, Site, pods, start_dev};
use crate::support::{Running, Terminal, eventually};

const HTML: &str = "<img src=x onerror=window.injected=1><script>window.injected=1</script>";
const FIRST_ROW: &str = ".services tbody tr:first-child";

#[track_caller]
fn open(dev: &mut Running) -> Chromium {
    let mut browser = Chromium::start();
    browser.open(&Address::of(dev).url());
    browser.wait_for("header", "Services");
    browser
}

#[track_caller]
fn expect_only_text(browser: &mut Chromium) {
    let markup = "window.injected ?? document.querySelectorAll('main img, main script').length";
    assert_eq!(browser.eval(markup), 0);
    assert!(browser.errors.is_empty(), "{:?}", browser.errors);
}

#[test]
#[ignore = "needs Docker and Chromium"]
fn a_service_is_read_and_steered_by_keyboard() {
    let project = running_services(&["api", "web"]);
    project.edit("web/start.sh", "web has started", HTML);
    let mut dev = start_dev(&project, "");
    let site = Site::of(&mut dev, "Service/web");
    let mut browser = open(&mut dev);
    browser.wait_for("[data-service=web] a.url", &site.address);

    browser.press("j j Enter").wait_for("h1", "web");
    browser.wait_for("#log", HTML);
    assert!(!browser.text("#log").contains("api has started"));
    expect_only_text(&mut browser);
    browser.press("k").wait_for("#log", "api has started");
    browser.press("]").wait_for("#log", "COPY site site");
    browser.press("]").wait_for("table", "ScalingReplicaSet");

    let before = pods(&project, "api");
    browser.press("s");
    eventually("a new pod", || pods(&project, "api") != before);
    browser.press("p").wait_for(".service .actions", "Resume");
    browser.press("p").wait_for(".service .actions", "Pause");

    project.edit("web/Dockerfile", "WORKDIR /app", "COPY missing .");
    browser.press("Escape").wait_for(FIRST_ROW, "web");
    browser.press("j Enter").wait_for(".problem", "build ");
    browser.wait_for("#log", "COPY missing");
    browser.wait_for("#service-tabs [aria-current]", "Build output");
    expect_only_text(&mut browser);
}

#[test]
#[ignore = "needs Chromium"]
fn a_save_shows_its_timeline_and_masked_diff_and_the_exit_what_it_deletes() {
    let project = deployments(&["api", "web"]);
    let settings = "
        {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: 'old'}}
        ---
        {apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {a: hunter1}}
        ";
    project.write("k8s/settings.yaml", settings);
    let mut dev = project.start(DEV);
    dev.wait_for(IDLE);
    let mut browser = open(&mut dev);
    assert_eq!(browser.eval("location.hash + document.cookie"), "#/");

    let edited = settings.replace("old", HTML).replace("hunter1", "hunter2");
    project.write("k8s/settings.yaml", edited);
    browser.wait_for(".last-save", "k8s/settings.yaml");
    browser.click(".last-save").wait_for(".timeline", "deploy");
    browser.wait_for(".diff .added", HTML);
    browser.wait_for(".diff .removed", "old");
    browser.wait_for(".change", "Secret/login");
    let saves = browser.eval(
        "fetch('v1/saves', {headers: {authorization: `Bearer ${localStorage.token}`}})
            .then(answer => answer.text())",
    );
    let saves = saves.as_str().unwrap();
    assert!(saves.contains("Secret/login"));
    assert!(!saves.contains("hunter") && !saves.contains("aHVudGVy"));
    expect_only_text(&mut browser);

    project.edit("k8s/web.yaml", "replicas: 0", "replicas: -1");
    browser.press("1").wait_for(FIRST_ROW, "web");
    browser.wait_for(".reason", "spec.replicas");
    browser.resize(360);
    let overflow = "[document.body, ...document.querySelectorAll('#content, .card')]
        .filter(it => it.scrollWidth > it.clientWidth).length";
    assert_eq!(browser.eval(overflow), 0);
    let mut background = |scheme: &str| {
        let media = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        browser.call("Emulation.setEmulatedMedia", media);
        browser.eval("getComputedStyle(document.body).backgroundColor")
    };
    assert_ne!(background("light"), background("dark"));

    browser
        .press("4")
        .wait_for("h1", "4 objects will be deleted");
    browser.wait_for("table", "Secret/login");
    browser.eval("window.confirm = () => true");
    browser.click("[data-command=stop]");
    dev.finish().succeeds();
    browser.wait_for("#connection", "dev has stopped");
    assert!(!project.exists("secret/login"));
}

#[test]
#[ignore = "needs Chromium"]
fn a_long_log_is_searched_and_followed_with_few_elements() {
    let project = deployments(&["web"]);
    let hook = "deploy: {kubectl: {hooks: {after: [{host: {command: [sh, print.sh]}}]}}}";
    project.edit("devloop.yaml", "manifests:", &format!("{hook}\nmanifests:"));
    project.write("print.sh", "seq -f 'line %g.' 100000");
    let mut dev = project.start(DEV);
    dev.wait_for(IDLE);
    let mut browser = open(&mut dev);
    browser.press("2").wait_for("#log", "line 100000.");
    browser.wait_for("#log-count", "100,0");
    let elements = browser.eval("document.querySelectorAll('.line').length");
    assert!(elements.as_u64().unwrap() < 100, "{elements}");

    browser.press("/ 7 7 7 7 .").wait_for("#log-count", "10 of");
    browser.wait_for("mark", "7777.");
    browser
        .press("Escape Escape Home")
        .wait_for("#log", "line 1.");
    browser.wait_for("#log-follow[aria-pressed=false]", "Follow");

    project.write("print.sh", "seq -f 'later %g.' 1000");
    project.edit("k8s/web.yaml", "replicas: 0", "replicas: 1");
    browser.wait_for("#log-count", "101,0");
    assert!(browser.text("#log").contains("line 1."));
    browser.press("f").wait_for("#log", "later 1000.");
    expect_only_text(&mut browser);
}

#[test]
#[ignore = "needs Chromium"]
fn another_origin_can_neither_read_nor_steer_nor_get_the_token() {
    let project = deployments(&["web"]);
    let mut dev = project.start(DEV);
    let page = Address::of(&mut dev);
    let mut browser = open(&mut dev);

    // It stands for a forwarded service: the same host, and another port.
    let other = TcpListener::bind("127.0.0.1:0").unwrap();
    let other_url = format!("http://{}/", other.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in other.incoming().map_while(Result::ok) {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request = Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\n");
            let head = "HTTP/1.0 200 OK\r\ncontent-type: text/html\r\n\r\n";
            let _ = write!(stream, "{head}<pre id=request>{request}</pre>");
        }
    });
    browser.eval(&format!("location.href = '{other_url}'"));
    browser.wait_for("#request", "GET /");
    assert!(!browser.text("#request").contains(&page.token));
    assert_eq!(browser.eval("localStorage.length + document.cookie"), "0");

    let Address { host, token } = &page;
    let outcomes = browser.eval(&format!(
        r#"{{
            const headers = {{authorization: "Bearer {token}", "content-type": "application/json"}};
            const stop = {{method: "POST", headers, body: '{{"command": "stop"}}'}};
            Promise.allSettled([
                fetch("http://{host}/v1/status", {{headers}}),
                fetch("http://{host}/v1/command", stop),
                fetch("http://{host}/v1/command", {{...stop, mode: "no-cors"}}),
            ]).then(all => all.map(it => it.status))
        }}"#
    ));
    assert_eq!(outcomes, json!(["rejected", "rejected", "rejected"]));

    browser.open(&format!("http://{host}/#token=outdated"));
    browser.wait_for("#connection", "Open the address");
    assert!(!browser.text("body").contains("web"));
    browser.open(&page.url()).wait_for(FIRST_ROW, "web");
    assert!(dev.is_running());
}

#[test]
#[ignore = "needs Chromium"]
fn the_address_that_o_opens_works_once() {
    let mut project = deployments(&["web"]);
    project.write_script(
        "browser",
        "#!/bin/sh\nprintf %s \"$1\" >new && mv new opened",
    );
    project.env("BROWSER", project.path("browser"));
    let mut dev = Terminal::start(project.command(DEV));
    dev.wait_for(IDLE).type_in("o");
    eventually("the browser", || project.path("opened").exists());
    let address = &project.read("opened");
    assert!(!address.contains("token"), "{address}");

    let mut browser = Chromium::start();
    browser.open(address).wait_for(FIRST_ROW, "web");
    browser.eval("localStorage.clear()");
    browser
        .open(address)
        .wait_for("#connection", "Open the address");
}
