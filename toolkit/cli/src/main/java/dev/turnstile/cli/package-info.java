/** The {@code turnstile} command. */
@NullMarked
package dev.turnstile.cli;

import org.jspecify.annotations.NullMarked;
