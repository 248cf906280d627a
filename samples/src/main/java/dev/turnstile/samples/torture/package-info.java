/** Several JVMs under random faults, and a checker for what they were told. */
@NullMarked
package dev.turnstile.samples.torture;

import org.jspecify.annotations.NullMarked;
