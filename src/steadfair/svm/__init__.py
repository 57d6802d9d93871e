"""The hinge-loss SVM with row weights, solved for whole grids of problems."""
