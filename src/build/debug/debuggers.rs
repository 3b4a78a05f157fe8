//! Finds a debugger on this machine that can run in an image.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::elf::Elf;
use crate::build::files::slashed;
use crate::location::shown;
use crate::program::Program;
use crate::transform::debug::{Image, Runtime, Settings};

/// debugpy works without its compiled parts, which suit only one system and one Python.
const NOT_PYTHON: [&str; 11] = [
    "c", "cpp", "dll", "dylib", "exe", "h", "pdb", "pyc", "pyd", "pyx", "so",
];
const FIND_DEBUGPY: &str =
    "import importlib.util as u; print(u.find_spec('debugpy').submodule_search_locations[0])";

pub struct Debugger {
    pub origin: PathBuf,
    /// Each path in the image, with the file that goes there.
    pub files: Vec<(String, PathBuf)>,
    /// The words that start it there.
    pub command: Vec<String>,
}

/// The first that fits. The error says what was missing, or wrong with each that was found.
pub async fn find(
    runtime: Runtime,
    image: &Image,
    settings: &Settings,
) -> Result<Debugger, String> {
    let named = |name: &'static str| settings.folders.iter().map(move |dir| dir.join(name));
    match runtime {
        Runtime::Go => {
            let architecture = (image.go_architecture())
                .ok_or("devloop found no Go program with debug information in the image")?;
            let places = named("dlv").chain(usual_delves(architecture));
            let wanted = format!("Delve for linux/{architecture}");
            first_fit(&wanted, places, async |path| {
                delve(path, architecture).await
            })
            .await
        }
        Runtime::Python if settings.uses_pydevd => {
            Err("only the helper image has a pydevd that lets the program start".into())
        }
        Runtime::Python => {
            let places = named("debugpy").chain(usual_debugpys().await);
            first_fit("debugpy", places, async |path| debugpy(path, image)).await
        }
        _ => first_fit("vsdbg for Linux", named("vsdbg"), async |path| vsdbg(path)).await,
    }
}

async fn first_fit(
    wanted: &str,
    places: impl Iterator<Item = PathBuf>,
    take: impl AsyncFn(&Path) -> Result<Debugger, String>,
) -> Result<Debugger, String> {
    let mut reasons = indexmap::IndexSet::from([format!("this machine has no {wanted}")]);
    for path in places.filter(|path| path.exists()) {
        match take(&path).await {
            Ok(found) => return Ok(found),
            Err(reason) => reasons.insert(format!("{} {reason}", shown(&path).display())),
        };
    }
    Err(Vec::from_iter(reasons).join("; "))
}

/// On PATH, and where `go install` puts one for this system or for another.
fn usual_delves(architecture: &str) -> Vec<PathBuf> {
    let listed = |name| {
        Vec::from_iter(
            std::env::var_os(name)
                .iter()
                .flat_map(std::env::split_paths),
        )
    };
    let go_paths = listed("GOPATH").into_iter();
    let go_paths = go_paths.chain(std::env::home_dir().map(|home| home.join("go")));
    let installed = go_paths.flat_map(|root| {
        [format!("bin/linux_{architecture}"), "bin".into()].map(|dir| root.join(dir))
    });
    let folders = [listed("PATH"), listed("GOBIN")].concat().into_iter();
    let folders = folders.chain(installed).filter(|dir| dir.is_absolute());
    folders.map(|dir| dir.join("dlv")).collect()
}

/// That of the `python3` on PATH, and those in VS Code's extension, newest first.
async fn usual_debugpys() -> Vec<PathBuf> {
    // Python imports from its working directory, which must not be the project's.
    let Ok(empty) = tempfile::tempdir() else {
        return Vec::new();
    };
    let python = Program::new("python3")
        .args(["-c", FIND_DEBUGPY])
        .dir(&empty);
    let installed = python.text().await.map(|it| PathBuf::from(it.trim()));
    let home = std::env::home_dir().unwrap_or_default();
    let editors = [".vscode", ".vscode-server"].map(|it| home.join(it).join("extensions"));
    let extensions = editors
        .iter()
        .flat_map(|it| starting_with(it, "ms-python.debugpy-"));
    let bundled = extensions.map(|it| it.join("bundled/libs/debugpy"));
    installed.into_iter().chain(bundled).collect()
}

async fn delve(path: &Path, architecture: &str) -> Result<Debugger, String> {
    let program = "/dbg/go/bin/dlv".to_owned();
    let elf = linux_program(path)?;
    if elf.architecture != architecture {
        return Err(format!("is for {}", elf.architecture));
    }
    let (mut files, mut command) = (vec![(program.clone(), path.to_owned())], vec![program]);
    // The image may have another C library, or none. So this machine's goes along.
    if let Some(loader) = elf.loader {
        let libraries = libraries(path, &loader).await;
        let libraries = libraries.ok_or("needs libraries that are not here: use CGO_ENABLED=0")?;
        files.extend(libraries.map(|(name, file)| (format!("/dbg/go/lib/{name}"), file)));
        files.push(("/dbg/go/lib/ld.so".into(), loader.into()));
        let start = ["/dbg/go/lib/ld.so", "--library-path", "/dbg/go/lib"];
        command.splice(..0, start.map(Into::into));
    }
    Ok(Debugger {
        origin: path.to_owned(),
        files,
        command,
    })
}

/// By the name that the program asks for. `None` unless this machine can run the program.
async fn libraries(
    program: &Path,
    loader: &str,
) -> Option<impl Iterator<Item = (String, PathBuf)> + use<>> {
    let listed = Program::new(loader).arg("--list").arg(program).text().await;
    let library = |line: &str| {
        let (name, rest) = line.trim().split_once(" => ")?;
        let file = rest.rsplit_once(" (")?.0;
        (!name.contains('/')).then(|| (name.to_owned(), PathBuf::from(file)))
    };
    Some(Vec::from_iter(listed.ok()?.lines().filter_map(library)).into_iter())
}

fn debugpy(path: &Path, image: &Image) -> Result<Debugger, String> {
    if !path.join("_vendored/pydevd/pydevd.py").is_file() {
        return Err("does not hold its own pydevd, as one from pip does".into());
    }
    if let Some((oldest, own)) = oldest_python(path).zip(image.files.newest_python())
        && own < oldest
    {
        return Err(format!(
            "needs Python 3.{oldest}, and the image has 3.{own}"
        ));
    }
    let folder = "/dbg/python/debugpy";
    let mut files = files_below(path, folder)?;
    // Bytecode for the image's own Python spares every start the compiling.
    let bytecode = (image.files.newest_python()).map(|minor| format!(".cpython-3{minor}.pyc"));
    files.retain(|(name, _)| {
        !NOT_PYTHON.contains(&name.rsplit('.').next().unwrap_or_default())
            || bytecode.as_ref().is_some_and(|it| name.ends_with(it))
    });
    Ok(Debugger {
        origin: path.to_owned(),
        files,
        command: vec!["-Xfrozen_modules=off".into(), folder.into()],
    })
}

/// The minor version that the package's metadata asks for.
fn oldest_python(package: &Path) -> Option<u32> {
    let mut beside = starting_with(package.parent()?, "debugpy-").into_iter();
    let metadata = beside.find_map(|it| std::fs::read_to_string(it.join("METADATA")).ok())?;
    let range = (metadata.lines()).find_map(|line| line.strip_prefix("Requires-Python:"))?;
    let version = range.split_once(">=3.")?.1;
    version.split(['.', ',', ' ']).next()?.parse().ok()
}

/// It needs every file that is beside it.
fn vsdbg(path: &Path) -> Result<Debugger, String> {
    linux_program(path)?;
    Ok(Debugger {
        origin: path.to_owned(),
        files: files_below(path.parent().unwrap_or(path), "/dbg/netcore")?,
        command: vec!["/dbg/netcore/vsdbg".into()],
    })
}

fn linux_program(path: &Path) -> Result<Elf, String> {
    let mut file = std::fs::File::open(path).map_err(|error| format!("cannot be read: {error}"))?;
    Elf::read(&mut file, 0).ok_or_else(|| "is not a 64-bit Linux program".into())
}

fn files_below(folder: &Path, in_image: &str) -> Result<Vec<(String, PathBuf)>, String> {
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true) {
        let entry = entry.map_err(|error| format!("cannot be read: {error}"))?;
        if let Ok(name) = entry.path().strip_prefix(folder)
            && entry.file_type().is_file()
        {
            files.push((format!("{in_image}/{}", slashed(name)), entry.into_path()));
        }
    }
    Ok(files)
}

/// In reverse order of their names.
fn starting_with(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let named = entries.filter(|it| it.file_name().to_string_lossy().starts_with(prefix));
    let mut paths = Vec::from_iter(named.map(|it| it.path()));
    paths.sort_by(|a, b| b.cmp(a));
    paths
}
