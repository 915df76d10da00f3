//! A file's headers often hold the key to its base URL, so they do not follow another.

use foldback::provider::Protocol;
use url::Url;

use super::file::File;
use super::{Typed, variable};
use crate::options::address;
use crate::screen::Screen;

/// Takes out a file's headers if a flag or a variable overrides its base URL with a remote host.
pub(super) fn withhold(files: &mut [File], flags: &Typed, screen: &Screen) {
    // The working folder's file can set none of these, so only the first file matters.
    let Some(file) = files.first_mut() else { return };
    let in_file = |name| file.entries.get(name)?.values.first().cloned();
    let set_protocol = || variable("FOLDBACK_PROTOCOL").or(in_file("protocol"))?.parse().ok();
    let protocol: Option<Protocol> = flags.get("protocol").copied().or_else(set_protocol);
    let server = flags.get("base_url").cloned().or(variable("FOLDBACK_BASE_URL"));
    let server = server.or(variable(&address::url_variable(protocol.unwrap_or_default())));
    let urls = [in_file("base-url"), server].map(|url| Url::parse(&url?).ok());
    if let [Some(home), Some(server)] = urls
        && home.origin() != server.origin()
        && !address::is_on_this_machine(&server)
        && file.entries.remove("header").is_some()
    {
        let (file, server) = (file.path.display(), address::shown(&server));
        screen.notice(&format!("the headers in {file} are for its base-url, and not for {server}"));
    }
}
