//! The one table of commands. Keymaps, hints, the help, the palette and `docs/keys.md` are all made from it.

/// What has the keyboard. One key may mean different things in different contexts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum KeyContext {
    Tasks,
    Board,
    Graph,
    Task,
    Plans,
    Plan,
    Runs,
    Verdicts,
    Verdict,
    Journal,
    /// A page to read: the problems, the roles, the report or a journal entry.
    Page,
    Rehearsal,
    Help,
    /// The viewer, on something of a task's or a run's.
    Evidence,
    /// The viewer of `swarmdeck view`, which has no project behind it.
    File,
    Dialog,
    /// A text box or a picker. Keys that print are always text here.
    Typing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyContexts(u32);

impl KeyContexts {
    const fn and(self, more: &[KeyContext]) -> KeyContexts {
        match more {
            [] => self,
            [first, rest @ ..] => KeyContexts(self.0 | 1 << *first as u32).and(rest),
        }
    }

    pub fn has(self, context: KeyContext) -> bool {
        self.meets(NOWHERE.and(&[context]))
    }

    pub fn meets(self, other: KeyContexts) -> bool {
        self.0 & other.0 != 0
    }
}

use KeyContext as In;

const NOWHERE: KeyContexts = KeyContexts(0);
const TASK_LISTS: KeyContexts = NOWHERE.and(&[In::Tasks, In::Board, In::Graph]);
const LISTS: KeyContexts = TASK_LISTS.and(&[In::Plans, In::Runs, In::Verdicts, In::Journal]);
/// Every screen of a project but the viewer, which needs the letters for itself.
const DECK: KeyContexts = LISTS.and(&[In::Task, In::Plan, In::Verdict, In::Page, In::Rehearsal]);
const PROJECT: KeyContexts = DECK.and(&[In::Evidence]);
const TABBED: KeyContexts = PROJECT.and(&[In::Help]);
const SCREENS: KeyContexts = TABBED.and(&[In::File]);
const EVERYWHERE: KeyContexts = SCREENS.and(&[In::Dialog, In::Typing]);
const ON_TASK: KeyContexts = TASK_LISTS.and(&[In::Task, In::Runs, In::Verdicts, In::Verdict]);
const ON_WORK: KeyContexts = ON_TASK.and(&[In::Evidence]);
const ON_PLAN: KeyContexts = NOWHERE.and(&[In::Plans, In::Plan]);
const VIEWER: KeyContexts = NOWHERE.and(&[In::Evidence, In::File]);
const DIALOG: KeyContexts = NOWHERE.and(&[In::Dialog]);
const TYPING: KeyContexts = NOWHERE.and(&[In::Typing]);

pub struct CommandSpec {
    pub command: KeyCommand,
    /// What a keymap calls it.
    pub name: &'static str,
    pub group: &'static str,
    pub help: &'static str,
    pub contexts: KeyContexts,
}

macro_rules! commands {
    ($($group:literal { $($command:ident $name:literal $help:literal in $contexts:expr;)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum KeyCommand { $($($command,)*)* }

        /// In the order of [`KeyCommand`].
        pub const COMMANDS: &[CommandSpec] = &[$($(
            CommandSpec { command: KeyCommand::$command, name: $name, group: $group, help: $help, contexts: $contexts },
        )*)*];
    };
}

commands! {
    "Deciding and acting" {
        Approve "approve" "Approve a plan or proposed task; accept handed-in work" in ON_WORK.and(&[In::Plans, In::Plan]);
        Reject "reject" "Send a plan or handed-in work back with a note" in ON_WORK.and(&[In::Plans, In::Plan]);
        Dispatch "dispatch" "Start a role on the task, or a critic on the plan" in ON_WORK.and(&[In::Plans, In::Plan]);
        Resume "resume" "Put the task back in the queue" in ON_WORK;
        Stop "stop" "Stop the run" in ON_WORK;
        Verify "verify" "Run the checks and write a verdict" in ON_WORK;
        Block "block" "Set the task aside, with a note" in ON_WORK;
        Note "note" "Add a note to the task" in ON_TASK;
        Reapply "reapply" "Apply again a change of yours that was overwritten" in ON_TASK;
        Dismiss "let-stand" "Let such an overwrite stand" in ON_TASK;
        Revise "revise" "Edit the plan in place" in ON_PLAN;
        NewTask "new-task" "Add a task" in DECK;
        NewPlan "new-plan" "Give the planner a goal" in DECK;
        ResumeStuck "resume-stuck" "Resume every stuck task" in DECK;
        ResumeAll "resume-all" "Resume everything in flight, after a crash" in DECK;
        Undo "undo" "Take back the last change" in PROJECT;
        Trust "trust" "Review and trust the project's swarmdeck.toml" in DECK;
        Autopilot "autopilot" "Start or stop the autopilot" in DECK;
        Rehearse "rehearse" "Try out the set-up, the checks and the agents before a night" in DECK;
        Clean "clean" "Free the worktrees and old runs that are no longer needed" in DECK;
        HandOver "hand-over" "Let the autopilot drive a source that another orchestrator has worked on" in ON_TASK;
    }
    "Looking" {
        Evidence "evidence" "Show the output or evidence, at the line that failed" in ON_TASK;
        Graph "dependencies" "Show the dependency waves and the critical path" in DECK;
        Problems "problems" "List what could not be read or understood" in DECK;
        Roles "roles" "List the roles, with their load, failures, times and cost" in DECK;
        Report "away" "Show what happened while you were away" in DECK;
        Filter "filter" "Filter the list, or search the help" in LISTS.and(&[In::Help]);
        Sort "sort" "Choose the order of the tasks" in NOWHERE.and(&[In::Tasks, In::Board]);
        Group "group" "Choose what the tasks are grouped by" in NOWHERE.and(&[In::Tasks, In::Board]);
        Mark "mark" "Mark a task or group to act on many; untick a plan's task" in TASK_LISTS.and(&[In::Plan]);
        MarkAll "mark-all" "Mark every task that the filter shows" in TASK_LISTS;
        Zoom "zoom" "Give the whole screen to the list, then to the output" in LISTS;
        Pause "pause" "Freeze the display; the swarm goes on" in DECK;
    }
    "Logs and evidence" {
        Search "search" "Search forwards for a regular expression" in VIEWER;
        SearchBack "search-back" "Search backwards" in VIEWER;
        NextMatch "next-match" "Go to the next match" in VIEWER;
        PreviousMatch "previous-match" "Go to the previous match" in VIEWER;
        Only "only" "Show only the lines that match" in VIEWER;
        NextError "next-error" "Go to the next error" in VIEWER;
        PreviousError "previous-error" "Go to the previous error" in VIEWER;
        Wrap "wrap" "Wrap long lines, or stop" in VIEWER;
        Numbers "numbers" "Show or hide line numbers" in VIEWER;
        Raw "raw" "Switch between the readable and the raw form" in VIEWER;
        Pager "pager" "Open it in $PAGER" in VIEWER;
    }
    "Taking things elsewhere" {
        Copy "copy" "Copy the id; in the viewer, the text" in PROJECT.and(&[In::File]);
        CopyPath "copy-path" "Copy the path of the file" in DECK;
        Editor "editor" "Open the task's file, or the plan, in $EDITOR" in DECK;
        Shell "shell" "Open a shell in the task's worktree or the project" in DECK;
    }
    "Moving" {
        Down "down" "Move down" in EVERYWHERE;
        Up "up" "Move up" in EVERYWHERE;
        Left "left" "Move left, or fold a group" in LISTS.and(&[In::Evidence, In::File]);
        Right "right" "Move right, or unfold a group" in LISTS.and(&[In::Evidence, In::File]);
        PageDown "page-down" "Move down a page" in SCREENS.and(&[In::Dialog]);
        PageUp "page-up" "Move up a page" in SCREENS.and(&[In::Dialog]);
        Top "top" "Go to the top" in SCREENS.and(&[In::Dialog]);
        Bottom "bottom" "Go to the end; in a log, follow it" in SCREENS.and(&[In::Dialog]);
        Open "open" "Go in" in DECK.and(&[In::Typing]);
        Back "back" "Come back; clear the marks, then the filter" in EVERYWHERE;
        Next "next" "Go to the next group, section or piece of evidence" in TABBED;
        Previous "previous" "Go to the previous one" in TABBED;
        NextTab "next-tab" "Go to the next tab" in TABBED;
        PreviousTab "previous-tab" "Go to the previous tab" in TABBED;
        Tasks "tasks" "Go to the tasks, those that need you first" in TABBED;
        Board "board" "Go to the board" in TABBED;
        Plans "plans" "Go to the plans" in TABBED;
        Runs "runs" "Go to the runs" in TABBED;
        Verdicts "verdicts" "Go to the verdicts" in TABBED;
        Journal "journal" "Go to the journal" in TABBED;
    }
    "Dialogs and text boxes" {
        Confirm "yes" "Do what the dialog shows" in DIALOG;
        Decline "no" "Close the dialog" in DIALOG;
        Force "force" "Overrule a refusal, where that is allowed" in DIALOG.and(&[In::Rehearsal]);
        Amend "amend" "Edit the dialog's prompt, note or limits" in DIALOG;
        Save "save" "Finish a text of several lines" in TYPING;
        Compose "compose" "Go on with the text in $EDITOR" in TYPING;
    }
    "The program" {
        Help "help" "Explain the keys and symbols" in SCREENS;
        Palette "commands" "Find a command by name" in SCREENS;
        Theme "theme" "Try another theme" in SCREENS;
        Mouse "mouse" "Give the mouse back to the terminal, or take it again" in SCREENS;
        Redraw "redraw" "Draw the screen afresh" in EVERYWHERE;
        Suspend "suspend" "Suspend to the shell" in EVERYWHERE;
        Quit "quit" "Quit; runs and the autopilot go on" in EVERYWHERE;
    }
}

impl KeyCommand {
    pub fn spec(self) -> &'static CommandSpec {
        &COMMANDS[self as usize]
    }

    /// The name as a hint shows it.
    pub fn label(self) -> String {
        self.spec().name.replace('-', " ")
    }
}

/// A command as the row of keys or a tab shows it.
#[derive(Clone, Debug)]
pub struct Hint {
    pub command: KeyCommand,
    pub label: String,
}

impl Hint {
    pub fn of(command: KeyCommand) -> Hint {
        Hint { command, label: command.label() }
    }

    pub fn called(command: KeyCommand, label: &str) -> Hint {
        Hint { command, label: label.into() }
    }
}
