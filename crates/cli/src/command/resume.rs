//! `foldback resume`: the rest of a turn, with decisions on the calls that wait.

use anyhow::{Result, bail, ensure};
use foldback::Decision;
use foldback::schema::{PendingCall, PendingReason};

use super::run::Output;
use crate::agent::{self, Agent, Decisions, NO_REASON};
use crate::exit::usage;
use crate::input;
use crate::screen::Screen;

#[derive(Debug, clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// The conversation
    name: String,
    /// Run these waiting calls, or with no ids, all that are not denied
    #[arg(long, value_name = "CALL_ID", num_args = 0..)]
    approve: Option<Vec<String>>,
    /// Refuse these waiting calls, or with no ids, all that are not approved
    #[arg(long, value_name = "CALL_ID", num_args = 0..)]
    deny: Option<Vec<String>>,
    /// Tell the model why its calls were denied
    #[arg(long, value_name = "TEXT", requires = "deny")]
    reason: Option<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    agent: agent::Args,
}

pub(super) async fn execute(args: &Args, screen: &Screen) -> Result<()> {
    if let (Some(approved), Some(denied)) = (&args.approve, &args.deny)
        && (approved == denied || approved.iter().any(|id| denied.contains(id)))
    {
        return Err(usage("--approve and --deny name the same calls; give each its own ids"));
    }
    if input::is_waiting() {
        screen.warning("resume takes no standard input; decide calls with --approve or --deny");
    }
    let streams = args.output.streams();
    let mut agent = Agent::start(&args.agent, &args.name, streams, screen).await?;
    let report = agent.resume(|pending| args.decisions(pending)).await;
    let ended = report.and_then(|report| args.output.print(report, &agent, screen));
    agent.close().await;
    ended
}

impl Args {
    fn decisions(&self, pending: &[PendingCall]) -> Result<Decisions> {
        ensure!(
            !pending.is_empty() || (self.approve.is_none() && self.deny.is_none()),
            "conversation {:?} has no call that waits for a decision",
            self.name
        );
        let waiting: Vec<_> = pending.iter().map(|it| it.call.id().as_str()).collect();
        let mut named = self.approve.iter().chain(&self.deny).flatten();
        if let Some(id) = named.find(|id| !waiting.contains(&id.as_str())) {
            bail!("no call {id:?} waits; those that do are {}", waiting.join(", "));
        }
        let decide = |PendingCall { call, reason, .. }: &PendingCall| {
            let names =
                |ids: &Option<Vec<String>>| ids.iter().flatten().any(|id| id == call.id().as_str());
            let takes_rest = |ids: &Option<Vec<String>>| ids.as_ref().is_some_and(Vec::is_empty);
            let approvable = *reason == PendingReason::Approval && !names(&self.deny);
            let decision = if names(&self.approve) || (takes_rest(&self.approve) && approvable) {
                Decision::Approve
            } else if names(&self.deny) || takes_rest(&self.deny) {
                Decision::Deny(self.reason.as_deref().unwrap_or(NO_REASON).to_owned())
            } else {
                return None;
            };
            Some((call.id().clone(), decision))
        };
        Ok(pending.iter().filter_map(decide).collect())
    }
}
