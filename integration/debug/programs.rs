//! For each language, the artifact `app`: a small image whose program calls `tick(count)` for ever.
//! The count starts at 100.

use std::path::{Path, PathBuf};

use super::write_project;
use crate::support::{Exec, Project, patience};

/// Copies the libraries that its arguments need into the present folder.
const TAKE_LIBRARIES: &str = r#"
    take_libraries() {
        ldd "$@" 2>/dev/null | grep -o '\s/[^ ]*' | sort -u | while read -r file; do
            case $file in "$PWD"/*) continue ;; esac
            case $file in /lib*) folder=.${file%/*} ;; *) folder=lib/x86_64-linux-gnu ;; esac
            mkdir -p "$folder" && cp -L "$file" "$folder"
        done
    }"#;

/// With nothing else in the image. `flags` are for `go build`.
pub fn write_go(project: &Project, flags: &str) {
    write_app(
        project,
        "scratch",
        "COPY ticker /\nENTRYPOINT [\"/ticker\", \"-x\"]",
    );
    project.write("app/go.mod", "module ticker\n\ngo 1.21\n");
    project.write(
        "app/main.go",
        r#"
        package main

        import "time"

        func tick(count int) {
            println("tick", count)
        }

        func main() {
            for count := 100; ; count++ {
                tick(count)
                time.Sleep(300 * time.Millisecond)
            }
        }
        "#,
    );
    let mut build = project.program("go", &format!("build {flags} -o ticker ."));
    // Without a cache, each test would compile Go's runtime.
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("go-cache");
    build.env("CGO_ENABLED", "0").env("GOCACHE", cache);
    let build = build.current_dir(project.path("app")).start();
    build.finish_within(5 * patience()).succeeds();
}

/// The folder of a Python that has debugpy.
pub fn python_folder() -> PathBuf {
    let folder = std::env::var_os("DEVLOOP_TEST_DEBUGPY");
    (folder.expect("debugpy is missing: run the tests with integration/test")).into()
}

/// It starts through a script, as gunicorn does, and the image has no debugpy.
pub fn write_python(project: &Project) {
    let script = r#"
        mkdir -p usr/local/bin usr/local/lib
        name=$(basename "$(realpath "$0/python3")")
        strip -o "usr/local/bin/$name" "$0/python3" && ln -s "$name" usr/local/bin/python3
        tar -cC "$0/../lib" --exclude=site-packages --exclude=test --exclude='config-*' --exclude=idlelib \
            --exclude=ensurepip --exclude=tkinter --exclude='_test*' --exclude='_tkinter*' \
            --exclude='_ssl*' --exclude='_hashlib*' --exclude='_sqlite*' --exclude='_curses*' \
            --exclude=pydoc_data "$name" | tar -xC usr/local/lib
        cd usr/local/lib/"$name"/lib-dynload && modules=$(printf "$0/../lib/$name/lib-dynload/%s " *.so) && cd -
        take_libraries "$0/python3" $modules"#;
    let base = import(project, script, &python_folder());
    let lines =
        "COPY ticker /usr/local/bin/\nCOPY ticks.py .\nENV PYTHONPATH=/app\nCMD [\"ticker\"]";
    write_app(project, &base, lines);
    project.write_script("app/ticker", "#!/usr/local/bin/python3\nimport ticks\n");
    project.write(
        "app/ticks.py",
        r#"
        import itertools, time

        def tick(count):
            print("tick", count, flush=True)

        for number in itertools.count(100):
            tick(number)
            time.sleep(0.3)
        "#,
    );
}

pub fn write_node(project: &Project) {
    let script = r#"
        mkdir -p usr/local/bin && node=$(realpath "$(command -v node)")
        strip -o usr/local/bin/node "$node" && take_libraries "$node""#;
    let base = import(project, script, Path::new("sh"));
    write_app(project, &base, "COPY app.js .\nCMD [\"node\", \"app.js\"]");
    project.write(
        "app/app.js",
        "
        function tick(count) {
          console.log('tick', count);
        }
        let next = 100;
        setInterval(() => tick(next++), 300);
        ",
    );
}

pub fn write_java(project: &Project) {
    let script = r#"
        jlink --add-modules jdk.jdwp.agent --no-header-files --no-man-pages --strip-debug --output java
        export LD_LIBRARY_PATH="$PWD/java/lib:$PWD/java/lib/server"
        take_libraries java/bin/java java/lib/*.so java/lib/server/*.so"#;
    let base = import(project, script, Path::new("sh"));
    let lines = "COPY Ticker.class .\nENV PATH=/java/bin\nENTRYPOINT [\"java\", \"Ticker\"]";
    write_app(project, &base, lines);
    project.write(
        "app/Ticker.java",
        "
        class Ticker {
            static void tick(int count) {
                System.out.println(count);
            }

            public static void main(String[] arguments) throws Exception {
                for (int count = 100; ; count++) {
                    tick(count);
                    Thread.sleep(300);
                }
            }
        }
        ",
    );
    project
        .program("javac", "-g app/Ticker.java")
        .run()
        .succeeds();
}

/// Its pod has as few rights as a pod can.
fn write_app(project: &Project, base: &str, lines: &str) {
    let rights = "securityContext: {runAsUser: 1000, readOnlyRootFilesystem: true, \
        allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}";
    write_project(project, rights);
    project.write(
        "app/Dockerfile",
        format!("FROM {base}\nWORKDIR /app\n{lines}\n"),
    );
}

/// An image of what the script leaves in an empty folder. `argument` is its `$0`.
fn import(project: &Project, script: &str, argument: &Path) -> String {
    let (name, root) = (project.expand("@ID@-base"), tempfile::tempdir().unwrap());
    let import = format!("chmod 755 . && tar --owner=0 --group=0 -c . | docker import - {name}");
    let mut shell = project.program("sh", "-ec");
    shell.arg([TAKE_LIBRARIES, script, &import].join("\n"));
    shell.arg(argument).current_dir(&root).run().succeeds();
    name
}
