//! Makes the pages of `docs/reference` from the code's types and doc comments. Only tests compile
//! this.

mod commands;
mod config;
mod json;
mod schema;

const RECORD: &str = "DEVLOOP_TEST_RECORD=1 cargo test --bin devloop the_published";

/// Compares the page with `text`, or with `DEVLOOP_TEST_RECORD` writes it.
#[track_caller]
fn publish(name: &str, text: &str) {
    let path = format!("{}/docs/reference/{name}", env!("CARGO_MANIFEST_DIR"));
    let notice = format!("<!-- Made from the code. After a change there, run: {RECORD} -->");
    let page = format!("{notice}\n\n{}\n", text.trim_end());
    if std::env::var_os("DEVLOOP_TEST_RECORD").is_some() {
        return fs_err::write(path, page).unwrap();
    }
    let published = fs_err::read_to_string(path).unwrap().replace("\r\n", "\n");
    let changes = similar::TextDiff::from_lines(&published, &page);
    let changes = changes.unified_diff().context_radius(0).to_string();
    assert!(changes.is_empty(), "{changes}\nrun `{RECORD}`");
}

/// A table and the blank line after it, or nothing if there is no row.
fn table<const N: usize>(titles: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let line = |cells: [String; N]| {
        let cells = cells.map(|cell| cell.replace('|', "\\|").replace('\n', " "));
        format!("| {} |\n", cells.join(" | "))
    };
    match String::from_iter(rows.into_iter().map(line)) {
        none if none.is_empty() => none,
        rows => format!(
            "{}{}|\n{rows}\n",
            line(titles.map(Into::into)),
            "|---".repeat(N)
        ),
    }
}

/// Such as "`a`, `b` or `c`".
fn listed<S: AsRef<str>>(names: impl IntoIterator<Item = S>, conjunction: &str) -> String {
    let names = Vec::from_iter(names.into_iter().map(|name| code(name.as_ref())));
    match &names[..] {
        [rest @ .., last] if !rest.is_empty() => {
            format!("{} {conjunction} {last}", rest.join(", "))
        }
        _ => names.concat(),
    }
}

fn code(text: &str) -> String {
    format!("`{text}`")
}

/// A link to the section with this heading, by GitHub's rule for anchors.
fn link(text: &str, heading: &str) -> String {
    let is_kept = |c: &char| c.is_alphanumeric() || " -_".contains(*c);
    let anchor = String::from_iter(heading.to_lowercase().chars().filter(is_kept));
    format!("[{text}](#{})", anchor.replace(' ', "-"))
}
