"""`local-power`: one small network that every link runs, on its own cell's reports and its neighbours' old news."""
