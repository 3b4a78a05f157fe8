//! Where a text's own tags are, since the node tree does not keep them.

use std::collections::HashMap;

use granit_parser::Parser;

/// Each tag such as `!reset`, without its `!`, by the line and column of the node that has it.
pub fn local_tags(text: &str) -> HashMap<(usize, usize), String> {
    let events = Parser::new_from_str(text).map_while(Result::ok);
    let tags = events.filter_map(|(event, span)| {
        let name = event.tag()?.original().strip_prefix('!')?.to_owned();
        Some(((span.start.line(), span.start.col() + 1), name))
    });
    tags.collect()
}
