//! Lists the programs in an image. Nothing in the image is run.

use std::io::Read;
use std::path::Path;

use fs_err::File;

use super::elf::Elf;
use crate::build::files::clean;
use crate::build::{Engine, blocking};
use crate::error::Result;
use crate::program::Removal;
use crate::transform::debug::{Executable, Files};

const MOST_SCRIPT_BYTES: u64 = 64 << 10;

/// Pulls the image unless the engine has it.
pub async fn read(engine: &Engine, image: &str) -> Result<Files> {
    let id = engine.ensure(image).await?.id;
    let folder = tempfile::tempdir()?;
    let archive = folder.path().join("files.tar");
    // Only a container has the layers merged. It is never started.
    let name = format!("devloop-{:012x}", fastrand::u64(..1 << 48));
    let docker = async |words: &[&str]| engine.docker().await.args(words);
    let _removal = Removal(Some(docker(&["rm", "--volumes", &name]).await));
    let create = ["create", "--name", &name, "--entrypoint=/none", &id];
    // If this were cancelled, the engine might make the container after its removal.
    docker(&create).await.text_blocking()?;
    let export = docker(&["export", &name, "--output"]).await;
    export.arg(&archive).text().await?;
    blocking(move || list(&archive)).await
}

fn list(archive: &Path) -> Result<Files> {
    let mut files = Files::default();
    let (mut entries, mut contents) = (
        tar::Archive::new(File::open(archive)?),
        File::open(archive)?,
    );
    let absolute = |path: &[u8]| format!("/{}", clean(&String::from_utf8_lossy(path)));
    for entry in entries.entries_with_seek()? {
        let mut entry = entry?;
        let (path, kind) = (absolute(&entry.path_bytes()), entry.header().entry_type());
        if let Some(target) = entry.link_name_bytes() {
            let target = match kind.is_hard_link() {
                true => absolute(&target),
                false => String::from_utf8_lossy(&target).into_owned(),
            };
            files.links.insert(path, target);
        } else if kind.is_file() && entry.header().mode()? & 0o111 != 0 {
            let executable = match Elf::read(&mut contents, entry.raw_file_position()) {
                Some(elf) => elf.into_executable(),
                None => {
                    let mut start = Vec::new();
                    (&mut entry)
                        .take(MOST_SCRIPT_BYTES)
                        .read_to_end(&mut start)?;
                    script(&String::from_utf8_lossy(&start)).unwrap_or(Executable::Other)
                }
            };
            files.executables.insert(path, executable);
        }
    }
    Ok(files)
}

fn script(text: &str) -> Option<Executable> {
    let first = text.strip_prefix("#!")?.lines().next()?.split_whitespace();
    let interpreter = first.skip_while(|word| word.ends_with("/env") || *word == "-S");
    let runs_arguments = |line: &str| {
        let words = Vec::from_iter(line.split_whitespace());
        matches!(words[..], ["exec", "\"$@\"" | "\"${@}\"" | "$@"])
    };
    Some(Executable::Script {
        interpreter: interpreter.map(Into::into).collect(),
        is_wrapper: text.lines().any(runs_arguments),
    })
}
