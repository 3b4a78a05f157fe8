//! Compares devloop's inputs with what a real build reads, on generated contexts.
//!
//! Each file holds its own path, so the files that BuildKit puts out show which ones it read.
//! `DEVLOOP_TEST_CONTEXTS` sets how many contexts each test tries.

use std::collections::BTreeSet;
use std::path::Path;

use fastrand::Rng;

use super::*;

const CONFIG: &str = "
    build:
      tagPolicy: {sha256: {}}
      artifacts: [{image: @ID@, context: app, docker: {buildArgs: {GIVEN: lib}}}]
    manifests: {rawYaml: [app.yaml]}
    ";
const FOLDERS: [&str; 7] = ["", "a/", "a/b/", "a/b/c/", "lib/", "lib/gen/", "my dir/"];
const NAMES: [&str; 3] = ["x.txt", "y.go", "z.log"];
const ODD_FILES: [&str; 2] = ["lib/[id].js", "a/.env"];
const LINKS: [(&str, &str); 5] = [
    ("to-a", "a"),
    ("lib/up", "../a/b"),
    ("a/link.txt", "../lib/x.txt"),
    ("a/b/absolute", "/lib/gen"),
    ("lib/gen/back.go", "../../my dir/y.go"),
];
const SOURCES: &str = ".|.|a|a/b|/lib|my dir|../a/./b/|lib/*|*.txt|a/*/y.go|*/x.txt|a/[xy].*|a/?.go|\
    **/y.go|lib/[[]id].js|to-a|to-a/link.txt|to-a/b/absolute/back.go|lib/up/c|lib/up/*|a/*.txt";
const MOUNTED: [&str; 4] = [".", "a", "lib/gen", "my dir"];
const RULES: &str = "*|**|a|a/b|lib|/lib/gen/|my dir|*.txt|**/*.log|**.log|**.lo*|*/*.go|**/*.go|\
    **/*.txt|**/gen|a/**|a/**/*.txt|lib/*|**/.*|*/b/c|a/b/**/y.*|[al]*/x.txt|**/b/**|a/b/c/x.txt";

fn count(default: usize) -> usize {
    std::env::var("DEVLOOP_TEST_CONTEXTS").map_or(default, |count| count.parse().unwrap())
}

fn pick(random: &mut Rng, choices: &'static str) -> &'static str {
    random.choice(Vec::from_iter(choices.split('|'))).unwrap()
}

/// Writes the context `app` but for its Dockerfile. Gives its files, and its ignore rules.
fn write_context(shop: &Workshop, random: &mut Rng) -> (Vec<String>, String) {
    shell(shop, "rm -rf app out");
    let files = FOLDERS.map(|folder| NAMES.map(|name| format!("{folder}{name}")));
    let files = [files.concat(), ODD_FILES.map(String::from).into()].concat();
    for file in &files {
        shop.write(&format!("app/{file}"), file);
    }
    for (link, target) in LINKS {
        fs_err::os::unix::fs::symlink(target, shop.path("app").join(link)).unwrap();
    }
    let mut rules = Vec::from_iter(random.bool().then(|| "*".to_owned()));
    for _ in 0..random.usize(1..6) {
        let mark = if random.bool() { "!" } else { "" };
        rules.push(format!("{mark}{}", pick(random, RULES)));
    }
    let rules = rules.join(pick(random, "\n|\r\n|\n# a note\n"));
    if random.u8(..4) == 0 {
        shop.write("app/Dockerfile.dockerignore", &rules)
            .write("app/.dockerignore", "a\nlib\n");
    } else {
        shop.write("app/.dockerignore", &rules);
    }
    (files, rules)
}

/// Each stage reads one source in one way, and the last gathers all but one.
fn dockerfile(random: &mut Rng) -> String {
    let (mut head, mut stages, mut last) = (String::new(), String::new(), String::new());
    for n in 0..random.usize(1..4) {
        let source = pick(random, SOURCES);
        let (start, end) = source.split_at(random.usize(..source.len()));
        let copy = |path: &str| format!("COPY [\"{path}\", \"/got/\"]");
        let mut base = "scratch".to_owned();
        let lines = match random.u8(..10) {
            0 => format!("ENV S=\"{source}\"\n{}", copy("$S")),
            1 => format!("ENV A='{start}' \\\n# a note\n B=\"{end}\"\nadd ${{A}}$B /got/"),
            2 => format!("ENV S {source}\nCOPY --chown=1:1 \"$S\" /got/"),
            3 => format!("ARG S=\"{source}\"\n{}", copy("${UNSET:-$S}")),
            4 => {
                head += &format!("ARG G{n}=\"{source}\"\n");
                format!("ARG G{n}\n{}", copy(&format!("${{G{n}:+$G{n}}}")))
            }
            5 => format!("ARG GIVEN=a\n{}", copy("$GIVEN/*.go")),
            6 => {
                stages += &format!("FROM scratch AS parent{n}\nARG S=\"{source}\"\n");
                stages += &format!("ONBUILD {}\n", copy("$S"));
                base = format!("parent{n}");
                String::new()
            }
            7 => {
                base = Docker::base_image().to_owned();
                let source = random.choice(MOUNTED).unwrap();
                format!("RUN --mount=\"source={source},target=/m\" cp -a /m /got")
            }
            _ => copy(source),
        };
        stages += &format!("FROM {base} AS stage{n}\n{lines}\n");
        last += &format!("COPY --from=stage{n} /got /{n}\n");
    }
    format!("{head}{stages}FROM scratch AS unused\nCOPY . /\nFROM scratch\n{last}")
}

/// The context's files in what BuildKit puts out. None if it refuses, as for an ignored source.
fn read_by_buildkit(shop: &Workshop) -> Option<BTreeSet<String>> {
    let arguments = "buildx build --build-arg GIVEN=lib --output out app";
    let built = shop.program("docker", arguments).run();
    (built.code == Some(0)).then(|| contents_below(&shop.path("out")))
}

fn contents_below(folder: &Path) -> BTreeSet<String> {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    let files = entries.filter(|entry| entry.file_type().is_file());
    files
        .map(|file| fs_err::read_to_string(file.path()).unwrap())
        .collect()
}

fn is_cached(shop: &Workshop) -> bool {
    let rendered = shop.devloop("render --offline --digest-source=cache");
    !rendered.succeeds().stdout.contains(":latest")
}

#[test]
#[ignore = "needs Docker"]
#[expect(clippy::print_stdout, reason = "the result of a long run")]
fn every_file_that_buildkit_reads_is_an_input_and_few_others_are() {
    let shop = Workshop::new(CONFIG);
    shop.write("app.yaml", IDLE_DEPLOYMENT);
    let (mut compared, mut unread, mut needless) = (0, 0, 0);
    for seed in 0.. {
        if compared == count(4) {
            break;
        }
        assert!(seed < 20 + compared as u64 * 10, "BuildKit refuses all");
        let mut random = Rng::with_seed(seed);
        let (files, rules) = write_context(&shop, &mut random);
        let dockerfile = dockerfile(&mut random) + "LABEL project=@ID@\n";
        shop.write("app/Dockerfile", &dockerfile);
        let Some(read) = read_by_buildkit(&shop) else {
            continue;
        };
        shop.build("");
        assert!(is_cached(&shop), "seed {seed}");
        for file in &files {
            shop.write(&format!("app/{file}"), "changed since");
            let is_input = !is_cached(&shop);
            shop.write(&format!("app/{file}"), file);
            if read.contains(file) {
                assert!(
                    is_input,
                    "seed {seed} misses {file}:\n{dockerfile}\n{rules}"
                );
            } else {
                unread += 1;
                needless += usize::from(is_input);
            }
        }
        compared += 1;
    }
    println!("{compared} contexts; {needless} of {unread} unread files are inputs");
    assert!(needless * 4 < unread, "{needless} of {unread} are needless");
}

#[test]
#[ignore = "needs Docker"]
fn the_classic_builder_gets_the_files_that_buildkit_gets() {
    let (shop, mut classic) = (Workshop::new(CONFIG), Workshop::new(CONFIG));
    classic.hide_buildx();
    for seed in 0..count(4) as u64 {
        let [_, (files, rules)] = [&shop, &classic].map(|shop| {
            let written = write_context(shop, &mut Rng::with_seed(seed));
            let text = "FROM scratch\nLABEL project=@ID@\nCOPY . /got\nCMD [\"none\"]\n";
            shop.write("app/Dockerfile", text);
            written
        });
        let expected = read_by_buildkit(&shop).unwrap();
        let built = classic.devloop("build --quiet");
        let mut found = BTreeSet::new();
        // It refuses to copy from an empty context.
        if !built.output.contains("no source files") {
            let image = image(&built.succeeds(), 0);
            let create = format!("docker create --name @ID@-{seed} {image}");
            shell(
                &classic,
                &format!("mkdir out; docker export $({create}) | tar -x -C out got"),
            );
            found = contents_below(&classic.path("out"));
        }
        let differing = files
            .iter()
            .filter(|it| found.contains(*it) != expected.contains(*it));
        let differing = Vec::from_iter(differing);
        assert!(differing.is_empty(), "seed {seed}: {differing:?}\n{rules}");
    }
}
