//! Where an object came from, and each step that changed it.

mod field;
mod history;
mod profiles;
mod subject;

pub use history::History;
pub use profiles::Profiles;
pub use subject::Subject;

/// At most `limit` names, and how many more there are.
fn some_of(names: &[String], limit: usize) -> String {
    let listed = names[..names.len().min(limit)].join(", ");
    match names.len().saturating_sub(limit) {
        0 => listed,
        more => format!("{listed} and {more} more"),
    }
}
