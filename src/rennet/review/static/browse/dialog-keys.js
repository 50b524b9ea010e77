// The page's keys are off while a dialog is open, so a dialog binds its own.

/** Call `run(command, event)` for the command among `commands()` whose key is pressed in `dialog`. */
export function bindKeys(dialog, commands, run = (command, event) => command.work(event)) {
  dialog.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input")) return;
    if (event.target.matches("button") && ["Enter", " "].includes(event.key)) return;
    const command = commands().find(({ key }) => key === event.key.toLowerCase());
    if (!command) return;
    event.preventDefault();
    if (!command.disabled && (command.repeats || !event.repeat)) run(command, event);
  });
}
