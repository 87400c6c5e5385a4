"""From the code of a function to code that hands its control flow to `running`."""
