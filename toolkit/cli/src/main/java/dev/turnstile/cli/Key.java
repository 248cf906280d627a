package dev.turnstile.cli;

import dev.turnstile.LockName;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

@Command(name = "key", description = "Prints a lock's advisory key. It needs no database.")
final class Key extends Subcommand implements Runnable {
  @Parameters(paramLabel = "LOCK")
  LockName name;

  @Mixin Output output = new Output();

  @Override
  public void run() {
    output.print(Long.toString(name.key()));
  }
}
