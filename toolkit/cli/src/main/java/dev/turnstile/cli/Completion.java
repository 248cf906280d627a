package dev.turnstile.cli;

import picocli.CommandLine.Command;

@Command(
    name = "completion",
    description = "Prints completion for bash and zsh. Use: source <(turnstile completion)")
final class Completion extends Subcommand implements Runnable {
  @Override
  public void run() {
    Output.OUT.println(picocli.AutoComplete.bash("turnstile", Main.commandLine()));
  }
}
