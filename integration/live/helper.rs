//! The helper as a container's first process: for x86-64, and for Arm under QEMU's user emulation.

use std::io::{Read, Write};
use std::process::{Child, Stdio};

use protocol::{Header, Kind};

use crate::support::{Docker, Exec, Project, Run, eventually, find_tool, repository};

#[path = "../../src/image/helper/protocol.rs"]
#[expect(dead_code, reason = "these tests read no content")]
mod protocol;

/// It leaves an orphan that ends at once, and a daemon and a child that ignore SIGTERM.
const PROGRAM: &str = "
    echo \"started with $(cat /app/a /app/b)\"
    (true &)
    (trap '' TERM; setsid sleep 1001 & sleep 1002) &
    trap 'echo got HUP' HUP
    trap 'exit 42' USR1
    while :; do usleep 20000; done
";

struct Container {
    project: Project,
    /// What starts the helper.
    helper: &'static str,
    _docker: Docker,
}

struct Session(Child);

impl Container {
    fn start(is_arm: bool) -> Self {
        let mut project = Project::new();
        let docker = Docker::for_project(&mut project);
        let (name, helper) = match is_arm {
            true => ("linux-arm64", "/.devloop/qemu /.devloop/helper"),
            false => ("linux-amd64", "/.devloop/helper"),
        };
        project.write("root/app/start.sh", PROGRAM);
        project.write("root/app/a", "1").write("root/app/b", "1");
        project.write("root/.devloop/run/.keep", "");
        let copy = |from, to| fs_err::copy(from, project.path("root/.devloop").join(to)).unwrap();
        copy(repository().join("helper/bin").join(name), "helper");
        if is_arm {
            let qemu = find_tool("qemu-aarch64-static");
            copy(
                qemu.expect("QEMU is missing: run the tests with integration/test"),
                "qemu",
            );
        }
        project.write(
            "Dockerfile",
            format!("FROM {}\nCOPY root /", Docker::base_image()),
        );
        let container = Self {
            project,
            helper,
            _docker: docker,
        };
        container.docker("build -t @ID@ .");
        container.docker(&format!(
            "run -d --network=none --name @ID@ @ID@ {helper} run sh /app/start.sh"
        ));
        container.wait_for_log("started with 11");
        container
    }

    #[track_caller]
    fn docker(&self, arguments: &str) -> Run {
        self.project.program("docker", arguments).run().succeeds()
    }

    #[track_caller]
    fn wait_for_log(&self, text: &str) {
        eventually(text, || self.docker("logs @ID@").stdout.contains(text));
    }

    fn attach(&self, version: u64) -> Session {
        let arguments = format!("exec -i @ID@ {} attach 0 100", self.helper);
        let mut command = self.project.program("docker", &arguments);
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut session = Session(child.unwrap());
        assert_eq!(session.receive(), (Kind::Version, version));
        session
    }
}

impl Session {
    fn send(&mut self, kind: Kind, number: u64, path: &str, content: &str) {
        let header = Header {
            mode: 0o640,
            uid: 7,
            gid: 8,
            path_length: path.len(),
            size: content.len() as u64,
            ..Header::of(kind, number)
        };
        let message = [&header.to_bytes(), path.as_bytes(), content.as_bytes()].concat();
        self.0.stdin.as_mut().unwrap().write_all(&message).unwrap();
    }

    /// The next message but for `Settled`, which comes at no fixed point.
    fn receive(&mut self) -> (Kind, u64) {
        let (output, mut bytes) = (self.0.stdout.as_mut().unwrap(), [0; Header::LENGTH]);
        output.read_exact(&mut bytes).unwrap();
        let header = Header::from_bytes(&bytes).unwrap();
        output.read_exact(&mut vec![0; header.path_length]).unwrap();
        match header.kind {
            Kind::Settled => self.receive(),
            kind => (kind, header.number),
        }
    }

    fn close(mut self) {
        drop(self.0.stdin.take());
        self.0.wait().unwrap();
    }
}

fn updates_and_supervises(container: &Container) {
    let shell = |script: &str| {
        container
            .docker(&format!("exec @ID@ sh -c '{script}'"))
            .stdout
    };
    let mut cut_short = container.attach(0);
    cut_short.send(Kind::File, 0, "/app/a", "x");
    cut_short.close();
    let mut session = container.attach(0);
    session.send(Kind::File, 0, "/app/a", "x");
    session.send(Kind::File, 0, "/dev/shm/b", "x");
    session.send(Kind::CommitAndRestart, 1, "", "");
    assert_eq!(session.receive(), (Kind::Refused, 18));
    assert_eq!(shell("cat /app/a; ls /.devloop/run"), "1socket\n");

    let old = shell("pidof sleep");
    session.send(Kind::File, 0, "/app/a", "2");
    session.send(Kind::Link, 0, "/app/b", "a");
    session.send(Kind::Folder, 0, "/app/c", "");
    session.send(Kind::Removed, 0, "/tmp", "");
    session.send(Kind::CommitAndRestart, 1, "", "");
    assert_eq!(
        [session.receive(), session.receive()],
        [(Kind::Started, 0), (Kind::Version, 1)]
    );
    container.wait_for_log("started with 22");
    let described = shell("stat -c \"%F %a %u:%g\" /app/a /app/c; test ! -e /tmp");
    assert_eq!(described, "regular file 640 7:8\ndirectory 640 7:8\n");
    assert_eq!(old.split(' ').count(), 2);
    assert_eq!(
        shell(&format!(
            "for id in {}; do test ! -e /proc/$id || echo $id; done",
            old.trim()
        )),
        ""
    );
    session.close();

    container.attach(1).close();
    shell(&format!(
        "echo -n 3 >/app/a && {} restart",
        container.helper
    ));
    container.wait_for_log("started with 33");
    eventually("the orphans to be reaped", || {
        !shell("ps -o stat").contains('Z')
    });
    container.docker("kill --signal HUP @ID@");
    container.wait_for_log("got HUP");
    container.docker("kill --signal USR1 @ID@");
    assert_eq!(container.docker("wait @ID@").stdout, "42\n");
}

#[test]
#[ignore = "needs Docker"]
fn it_takes_whole_updates_and_passes_on_signals_and_the_exit_code() {
    let container = Container::start(false);
    updates_and_supervises(&container);
    let run = |command: &str| {
        let arguments = format!("run --rm --network=none {command}");
        container.project.program("docker", &arguments).run()
    };
    let missing = run("@ID@ /.devloop/helper run absent");
    missing.exits(127).says("cannot run absent: no such file");
    run("@ID@ /.devloop/helper run sh -c 'kill -KILL $$'").exits(137);
    run("--read-only @ID@ /.devloop/helper run sh -c 'exit $$'").exits(1);
}

#[test]
#[ignore = "needs Docker"]
fn the_one_for_arm_does_the_same() {
    updates_and_supervises(&Container::start(true));
}
