//! Save, `wait` and check, again and again: no answer may be stale or wrong.

use std::net::TcpStream;

use super::*;
use crate::support::Exec;

#[test]
fn no_answer_is_stale_or_wrong_in_200_rounds() {
    let project = shop();
    let _dev = start(&project, "");
    // A read through it is so quick that a late write would be seen to be late.
    let mut kubectl = project.admin("proxy --port 0").start();
    let line = kubectl.wait_for("Starting to serve on");
    let address = line.rsplit(' ').next().unwrap();
    let read = |name: &str| {
        let mut connection = TcpStream::connect(address).unwrap();
        let path = format!("/api/v1/namespaces/{}/configmaps/{name}", project.id);
        write!(connection, "GET {path} HTTP/1.0\r\nHost: localhost\r\n\r\n").unwrap();
        json_body(connection)["data"]["key"].take()
    };

    let mut random = fastrand::Rng::with_seed(14);
    // The file that the last round broke, with its good text.
    let mut broken: Option<(String, String)> = None;
    let mut values = std::collections::BTreeMap::new();
    for round in 0..200 {
        if let Some((file, text)) = broken.take() {
            project.write(&file, text);
        }
        let name = ["web", "api", "paint"][random.usize(..3)];
        let (file, value) = (format!("k8s/{name}.yaml"), format!("round-{round}"));
        let good = config_map(name, &value);
        values.insert(name, value);
        match random.usize(..3) {
            0 => project.write(&file, &good),
            1 => project
                .write(&file, config_map(name, "passing"))
                .write(&file, &good),
            _ => {
                project.write("saving", &good);
                fs_err::rename(project.path("saving"), project.path(&file)).unwrap();
                &project
            }
        };
        let fault = match random.usize(..20) {
            0 | 1 => Some((file, "dta: {}\n")),
            2 | 3 => Some((file, "  other: [\n")),
            4 => Some(("devloop.yaml".into(), "biuld: {}\n")),
            _ => None,
        };
        let Some((file, line)) = fault else {
            project.devloop("wait").succeeds();
            for (name, value) in &values {
                assert_eq!(read(name), *value, "{name} in round {round}");
            }
            continue;
        };
        let text = project.read(&file);
        project.write(&file, format!("{text}{line}"));
        project.devloop("wait").exits(1).says(&format!("{file}:"));
        broken = Some((file, text));
    }
}
