"""What guards, rules, optimisers and learners share."""
