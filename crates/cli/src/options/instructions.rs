//! Files of standing instructions, such as `AGENTS.md`. None is read unless it is named.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use foldback::RunOptions;

use crate::settings::read_with;

#[derive(Debug, clap::Args)]
pub(crate) struct Instructions {
    /// Keep this file, such as AGENTS.md, in the prompt through every fold and later turn; may repeat
    #[arg(long, value_name = "FILE", help_heading = "Prompt")]
    instructions: Vec<PathBuf>,
}

impl Instructions {
    /// Pins each file under its name, without its folders, so that it replaces its earlier version
    /// from whichever folder the command is run. Files of one name share a pin, and an empty one unpins.
    pub(crate) fn on_run(&self, options: RunOptions) -> Result<RunOptions> {
        let mut pins = BTreeMap::<_, Vec<_>>::new();
        for path in &self.instructions {
            let text = read_with(path, |text| Ok(text.replace("\r\n", "\n").replace('\r', "\n")))?;
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            pins.entry(name).or_default().push(text.trim_end().to_owned());
        }
        Ok(pins.into_iter().fold(options, |options, (name, texts)| {
            match texts.join("\n\n").trim_matches('\n') {
                "" => options.unpin(&name),
                text => options.pin(&name, text),
            }
        }))
    }
}
