//! A robot as the command line runs it: on a screen, stopped by signals, and asking before it acts.

mod approval;
mod attach;
mod progress;
mod report;

use std::pin::pin;

use anyhow::{Result, bail, ensure};
use foldback::schema::{CallId, Conversation, PendingCall, PendingReason};
use foldback::{
    CancellationToken, Chain, ConversationId, Conversations, Decision, Fallback, Outcome, Request,
    Robot, RobotError, RunOptions,
};
use futures_util::FutureExt;

pub(crate) use approval::NO_REASON;
pub(crate) use report::Report;

use crate::exit::Exit;
use crate::input::InputLimit;
use crate::options::{Setup, Storage, Toolbox};
use crate::screen::Screen;
use crate::signals::Signals;
use approval::Approver;
pub(crate) use attach::Attach;
use progress::Progress;

pub(crate) type Decisions = Vec<(CallId, Decision)>;

#[derive(Debug, clap::Args)]
#[group(skip)]
pub(crate) struct Args {
    #[command(flatten)]
    setup: Setup,
    /// Run every tool without asking, even one that is not read-only
    #[arg(short, long, help_heading = "Tools")]
    yes: bool,
    /// Another model on the same server, to stand in while --model is unavailable
    #[arg(long, value_name = "NAME", help_heading = "Model", hide_short_help = true)]
    fallback_model: Option<String>,
}

impl Args {
    pub(crate) fn input_limit(&self) -> InputLimit {
        self.setup.limits.on_input()
    }

    pub(crate) fn storage(&self) -> &Storage {
        &self.setup.storage
    }
}

/// The agent of one conversation. [`close`](Self::close) it when done.
pub(crate) struct Agent<'a> {
    pub(crate) id: ConversationId,
    pub(crate) model: String,
    pub(crate) signals: Signals,
    /// Whether replies go to standard output as they arrive.
    streams: bool,
    robot: Robot,
    options: RunOptions,
    toolbox: Toolbox,
    approver: Approver,
    setup: &'a Setup,
    screen: &'a Screen,
}

enum Start {
    Message(Box<Request>),
    Resume(Decisions),
}

impl<'a> Agent<'a> {
    pub(crate) async fn start(
        Args { setup, yes, fallback_model }: &'a Args,
        name: &str,
        streams: bool,
        screen: &'a Screen,
    ) -> Result<Self> {
        let client = setup.model.client(&setup.limits)?;
        if let Some(reason) = setup.model.withheld_key() {
            screen.notice(&reason);
        }
        let model = client.encoder().model().to_owned();
        let chain = match fallback_model {
            Some(second) => {
                let second = setup.model.client_of(second, &setup.limits)?;
                Chain::builder(Fallback::new(client, second))
            }
            None => Chain::builder(client),
        };
        let options = setup.instructions.on_run(setup.limits.on_run(RunOptions::new())?)?;
        let id = setup.storage.id(name);
        let conversations = setup.storage.create().await?;
        let mut signals = Signals::catch()?;
        let (chain, toolbox) = setup.chain(chain, screen, &mut signals).await?;
        let robot = Robot::new(chain, conversations)
            .with_recall_across_conversations(setup.recall_across_conversations);
        let approver = Approver::new(*yes);
        Ok(Self { id, model, signals, streams, robot, options, toolbox, approver, setup, screen })
    }

    pub(crate) async fn close(self) {
        self.toolbox.close().await;
    }

    /// What to type to run `subcommand` on its conversation.
    pub(crate) fn command(&self, subcommand: &str) -> String {
        let words = self.setup.storage.words_for(self.id.name());
        format!("foldback {subcommand} {words}")
    }

    pub(crate) fn conversations(&self) -> &Conversations {
        self.robot.conversations()
    }

    /// Its conversation, once there is one.
    pub(crate) async fn load(&self) -> Result<Option<Conversation>> {
        match self.conversations().load(&self.id).await {
            Err(RobotError::NotFound(_)) => Ok(None),
            loaded => Ok(Some(loaded?)),
        }
    }

    /// Runs a turn on a new message.
    pub(crate) async fn say(&mut self, mut request: Request) -> Result<Report> {
        // Most turns have no system prompt to store, and so no need to look at the stored one.
        if self.setup.system.for_turn(None).is_some()
            && let Some(system) = self.setup.system.for_turn(self.load().await?.as_ref())
        {
            request = request.with_system(system);
        }
        self.turn(Start::Message(Box::new(request))).await
    }

    /// Continues the last turn. `decide` is given the calls that wait.
    pub(crate) async fn resume(
        &mut self,
        decide: impl FnOnce(&[PendingCall]) -> Result<Decisions>,
    ) -> Result<Report> {
        let conversation = self.conversations().load(&self.id).await?;
        let pending = conversation.current().map(|it| it.intermediate_trace().pending_calls());
        let pending = pending.unwrap_or_default();
        let decisions = decide(&pending)?;
        self.check_offered(&pending, &decisions)?;
        self.turn(Start::Resume(decisions)).await
    }

    /// Runs until there is an answer, a failure, or a call that nobody here can decide.
    async fn turn(&mut self, mut start: Start) -> Result<Report> {
        let mut progress = Progress::new(self.screen, self.streams);
        let ended = loop {
            let ran = self.stretch(start, &mut progress).await;
            self.screen.settle();
            let outcome = match ran? {
                Ok(outcome) if outcome.is_suspended() => outcome,
                ended => break ended,
            };
            let asked = self.approver.decide(outcome.pending(), self.screen, &mut self.signals);
            match asked.await? {
                None => return Ok(Report::of(&self.id, &outcome, &progress).interrupted()),
                Some(decisions) if decisions.is_empty() => break Ok(outcome),
                Some(decisions) => {
                    self.check_offered(outcome.pending(), &decisions)?;
                    start = Start::Resume(decisions);
                }
            }
        };
        match ended {
            Ok(outcome) => Ok(Report::of(&self.id, &outcome, &progress)),
            Err(RobotError::Run(error)) => Ok(Report::of_error(&self.id, &error, &progress)),
            Err(RobotError::Waiting { .. }) => bail!(
                "conversation \"{}\" has calls that wait for a decision; \
                 settle them first with `{}` and --approve or --deny",
                self.id,
                self.command("resume")
            ),
            Err(error) => Err(error.into()),
        }
    }

    /// One call to the robot. A signal cancels the run. A second signal returns at once, without
    /// waiting for the cancellation to be stored.
    async fn stretch(
        &mut self,
        start: Start,
        progress: &mut Progress<'_>,
    ) -> Result<Result<Outcome, RobotError>, Exit> {
        let cancellation = CancellationToken::new();
        let mut options = self.options.clone().cancel_on(cancellation.clone());
        let mut events = options.listen();
        let (robot, id) = (&self.robot, &self.id);
        let mut running = pin!(async move {
            match start {
                Start::Message(request) => robot.run_with(id, *request, options).await,
                Start::Resume(decisions) => {
                    let decide = |it: RunOptions, (call, decision)| it.decide(call, decision);
                    robot.resume(id, decisions.into_iter().fold(options, decide)).await
                }
            }
        });
        let interrupted = || Exit::Interrupted("Interrupted.".into());
        let ran = loop {
            tokio::select! {
                biased;
                () = self.signals.next() => match cancellation.is_cancelled() {
                    true => return Err(interrupted()),
                    false => cancellation.cancel(),
                },
                Some(event) = events.recv() => progress.show(event),
                ran = &mut running => break ran,
            }
        };
        // Not waiting for the stream to end, since a tool that was abandoned can keep it open.
        let mut last = || tokio::task::coop::unconstrained(events.recv()).now_or_never().flatten();
        std::iter::from_fn(&mut last).for_each(|event| progress.show(event));
        match ran {
            Err(error) if error.is_busy() && cancellation.is_cancelled() => Err(interrupted()),
            ran => Ok(ran),
        }
    }

    /// Refuses to approve a call whose tool is not offered, since it would end as "unknown tool".
    fn check_offered(&self, pending: &[PendingCall], decisions: &Decisions) -> Result<()> {
        for PendingCall { call, reason, .. } in pending {
            ensure!(
                *reason != PendingReason::Approval
                    || !decisions.contains(&(call.id().clone(), Decision::Approve))
                    || self.toolbox.has(call.name()),
                "the tool {} is not among those offered, so its call still waits; \
                 give the same --mcp or --mcp-config as before",
                call.name()
            );
        }
        Ok(())
    }
}
