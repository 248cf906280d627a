/** Which thread owns which lock, and what happens when one is lost. */
@NullMarked
package dev.turnstile.ownership;

import org.jspecify.annotations.NullMarked;
